package runtime_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"berth/fingerprint"
	"berth/runtime"
	"berth/testdata/testbed"
)

// gitFolder runs a script in a new folder that is also the user's home, and returns that.
func gitFolder(t *testing.T, script string) string {
	t.Helper()
	testbed.NeedProgram(t, "git")
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CONFIG_HOME", "")
	gitScript(t, dir, script)
	return dir
}

func gitScript(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-euc", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + testbed.Path, "HOME=" + dir}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// gitBinds returns what a guard adds to app at /app, with a slash after what stays writable.
func gitBinds(t *testing.T, dir string, others ...fingerprint.Mount) (added []string) {
	t.Helper()
	mounts := append([]fingerprint.Mount{{Host: dir + "/app", Guest: "/app", Writable: true}}, others...)
	before := gitScript(t, dir, "find . | sort")
	require.NoError(t, runtime.CheckGit(mounts))
	require.Equal(t, before, gitScript(t, dir, "find . | sort"), "a check makes nothing")
	guarded, err := runtime.GuardGit(mounts)
	require.NoError(t, err)
	again, err := runtime.GuardGit(mounts)
	require.NoError(t, err)
	require.Equal(t, guarded, again, "a second start must find the same")
	require.NoError(t, runtime.CheckMounts(guarded))
	for _, m := range guarded {
		if name, below := strings.CutPrefix(m.Guest, "/app/"); below && m.Host == dir+m.Guest {
			added = append(added, name+map[bool]string{true: "/"}[m.Writable])
		}
	}
	return added
}

func gitParts(dir string) string {
	return strings.ReplaceAll(" @commondir @config @config.worktree @hooks @modules ", "@", dir)
}

func TestTheGitGuardFindsAllThatGitWouldRun(t *testing.T) {
	const repo = "git init -q app; cd app; "
	top := ".git/" + gitParts(".git/")
	for name, c := range map[string]struct{ script, want string }{
		"no repository":           {"mkdir -p app/src", ""},
		"no hooks yet":            {repo + "rm -r .git/hooks", top},
		"a HEAD that was removed": {repo + "rm .git/HEAD", top},
		"a bare one":              {"git init -q --bare app", gitParts("")},
		"three levels down":       {"git init -q app/a/b/c; git init -q app/d/e/f/g; git init -q app/node_modules/x", "a/ a/b/ a/b/c/ a/b/c/.git/" + gitParts("a/b/c/.git/")},
		"a .git file":             {"mkdir app; git init -q --separate-git-dir elsewhere app", ".git"},
		"a link to a repository":  {"git init -q private; mkdir app; ln -s ../private app/way", ""},
		"hooks in the tree":       {repo + "git config core.hooksPath tools/hooks", top + "tools/ tools/hooks"},
		"the user's hooksPath":    {repo + "git config --global core.hooksPath hooks", top + "hooks"},
		"hooks turned off":        {repo + "git config core.hooksPath /dev/null", top},
		"hooks in a mounted part": {"git init -q .; mkdir app; git config core.hooksPath app/hooks", "hooks"},
		"hooks that are links":    {repo + "touch check; ln -s ../../check .git/hooks/pre-push; ln -s /bin/true .git/hooks/pre-commit", top + "check"},
		"includes in a circle":    {repo + "git config includeIf.onbranch:x.path ../a; git config -f a include.path ~/app/b; git config -f b include.path a", top + "a b"},
		"a config as typed":       {repo + `printf '[Core] HooksPath = "h;"\\\r\no#x\r\n[alias]\nx = "[core]" \\\nhooksPath = no\n' >>.git/config; test "$(git config core.hooksPath)" = "h;o"`, top + "h;o"},
		"a commondir":             {repo + "mkdir other; echo ../other >.git/commondir", ".git/ .git/commondir .git/config.worktree other/" + gitParts("other/")},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, strings.Join(strings.Fields(c.want), " "), strings.Join(gitBinds(t, gitFolder(t, c.script)), " "))
		})
	}
}

func TestTheGitGuardLeavesAloneWhatAnotherMountHidesOrNobodyCanWrite(t *testing.T) {
	dir := gitFolder(t, "git init -q app/sub; git init -q shown")
	require.Empty(t, gitBinds(t, dir, fingerprint.Mount{Host: dir + "/shown", Guest: "/app/sub"}))
	require.NoFileExists(t, dir+"/shown/.git/commondir")
}

func TestTheGitGuardRefusesWhatItCannotHold(t *testing.T) {
	for script, problem := range map[string]string{
		"rm -r .git; ln -s ../private .git":                           "symbolic link",
		"rm -r .git/hooks; ln -s ../../private .git/hooks":            "symbolic link",
		"ln -sf ../../private/file .git/config":                       "symbolic link",
		"ln -s ../../private/new .git/commondir":                      "symbolic link",
		"ln -s ../../private .git/modules":                            "symbolic link",
		"mkdir .git/worktrees; ln -s ../../../private .git/worktrees": "symbolic link",
		"ln -s ../private way; git config core.hooksPath way/hooks":   "symbolic link",
		"ln .git/config second-name":                                  "with one name",
		"mkfifo .git/config.worktree":                                 "not a plain file",
		"head -c 1100000 /dev/zero >.git/config":                      "limit of 1 MiB",
		"git config extensions.refStorage reftable":                   "reftable",
		"git config core.hooksPath .":                                 "itself mounted writable",
		"git config core.worktree ../../private":                      "core.worktree",
		`printf '[include]\npath = config\n%.0s' 1 2 3 >>.git/config`: "limit of 32 MiB",
		"mkdir .git/modules; cd .git/modules; mkdir $(seq 1300)":      "limit of 1200",
	} {
		t.Run(script, func(t *testing.T) {
			dir := gitFolder(t, "mkdir private; touch private/file; git init -q app; cd app; "+script)
			mounts := []fingerprint.Mount{{Host: dir + "/app", Guest: "/app", Writable: true}}
			require.ErrorContains(t, runtime.CheckGit(mounts), problem)
			_, err := runtime.GuardGit(mounts)
			require.ErrorIs(t, err, runtime.BadMount)
			require.ErrorContains(t, err, problem)
			entries, err := os.ReadDir(dir + "/private")
			require.NoError(t, err)
			require.Len(t, entries, 1, "nothing is made through a link")
		})
	}
}
