package e2e

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"berth/runtime"
	"berth/testdata/testbed"
)

// hostGit runs a script with the Site's home, as its user would, and returns what it prints.
func hostGit(s *testbed.Site, script string) string {
	s.T.Helper()
	testbed.NeedProgram(s.T, "git")
	cmd := exec.CommandContext(s.T.Context(), "sh", "-euc", script)
	cmd.Dir, cmd.Env = s.Dir, []string{"PATH=" + testbed.Path, "HOME=" + s.Dir}
	output, err := cmd.CombinedOutput()
	require.NoError(s.T, err, "%s", output)
	return string(output)
}

const gitAuthor = `Zoë "Z" O'Neil; #1 \x`

func withGitUser(s *testbed.Site) {
	s.Write(".gitconfig", "[user]\nname = \"Zoë \\\"Z\\\" O'Neil; #1 \\\\x\"\nemail = zoe@example.com\n[safe]\ndirectory = *\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n")
}

var gitImageMade sync.Mutex

// gitImageFlags give a sandbox on Docker an image with the host's git.
func gitImageFlags(s *testbed.Site) []string {
	if s.Engine == nil {
		return nil
	}
	const name = "berth-test/git:latest"
	gitImageMade.Lock()
	defer gitImageMade.Unlock()
	if _, err := s.Engine.ImageInspect(s.T.Context(), name); err != nil {
		base, err := testbed.BusyBoxLayer(testbed.NeedProgram(s.T, "busybox"))
		require.NoError(s.T, err)
		layer := bytes.NewBuffer(base[:len(base)-1024]) // less the end of the archive
		archive := tar.NewWriter(layer)
		files := map[string]string{"/bin/git": strings.TrimSpace(hostGit(s, "command -v git"))}
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(hostGit(s, "ldd "+files["/bin/git"]), -1) {
			files[library] = library
		}
		for inside, host := range files {
			content := contentOf(s.T, host)
			require.NoError(s.T, archive.WriteHeader(&tar.Header{Name: inside[1:], Mode: 0o755, Size: int64(len(content))}))
			_, err := archive.Write([]byte(content))
			require.NoError(s.T, err)
		}
		require.NoError(s.T, archive.Close())
		require.NoError(s.T, s.Engine.Import(name, layer.Bytes()))
	}
	return []string{"--image", name}
}

// gitGiveAway lets the user inside write to app, as any user but root could already.
func gitGiveAway(s *testbed.Site) {
	if os.Getuid() == 0 {
		hostGit(s, fmt.Sprintf("chown -hR %d app", runtime.SandboxUID))
	}
}

func TestAMountedRepositoryTakesCommitsAndNoHookOrConfig(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		withGitUser(s)
		hostGit(s, `git init -q origin; git -C origin commit -q --allow-empty -m first; git -C origin branch topic
			git clone -q origin app; cd app; rm -r .git/hooks
			git submodule -q add ../origin deps/lib; git commit -q -m submodule
			git worktree add -q ../outside; git init -q tools/nested; git init -q --bare mirror.git
			git config core.hooksPath .githooks; git config include.path ../team.conf
			mkdir .githooks; printf '#!/bin/sh\n' >check; chmod +x check; ln -s ../check .githooks/pre-commit`)
		gitGiveAway(s)
		s.Onboard(append(gitImageFlags(s), "--mount", "app:/workspace/app:rw", "--workdir", "app")...)
		requireGuarded := func() {
			t.Helper()
			require.Empty(t, s.Sh(`for file in .git/config .git/hooks/pre-push .git/commondir .git/config.worktree .githooks/pre-push check team.conf \
					deps/lib/.git .git/modules/deps/lib/config .git/modules/deps/lib/hooks/pre-push .git/modules/deps/lib/commondir \
					.git/worktrees/outside/commondir .git/worktrees/outside/config.worktree tools/nested/.git/config tools/nested/.git/modules/x mirror.git/hooks/update; do
				(echo >>$file || { touch new && mv -f new $file; }) 2>/dev/null && echo wrote $file
			done
			for dir in .git .git/hooks .githooks .git/modules .git/modules/deps .git/worktrees/outside deps deps/lib tools tools/nested/.git mirror.git; do
				mv $dir $dir.old 2>/dev/null && echo moved $dir
			done; rm -f new`))
		}
		requireGuarded()
		s.Sh(`set -e; git checkout -q topic; git checkout -q main; git checkout -q -b work; echo 1 >file; git add file; git commit -q -m inside
			git branch spare; git pack-refs --all; git -C deps/lib commit -q --allow-empty -m module`)
		require.Equal(t, "inside by "+gitAuthor+" zoe@example.com\n", hostGit(s, `git -C app log -1 --format='%s by %an %ae' work`))
		require.Equal(t, "module\n", hostGit(s, `cd app; git fsck --no-dangling; git status -s >/dev/null; git -C ../outside status -s; git worktree list >/dev/null
			git push -q mirror.git work; git clone -q . ../copy; git -C deps/lib log -1 --format=%s; git submodule -q update`), "the host's git works on")

		// The host's git replaces the file, and the kernel then drops the bind on it, until the next start.
		hostGit(s, "git -C app config alias.st status")
		gitGiveAway(s)
		require.Equal(t, "open\n", s.Sh("echo >>.git/config && echo open"))
		s.Run(0, "stop", "demo")
		s.Run(0, "start", "demo")
		requireGuarded()
	})
}

func TestALinkPlantedBeforeAStartShowsNoHostFile(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		withGitUser(s)
		hostGit(s, "git init -q app; git init -q app/nested; git init -q private; echo mine >private/diary")
		gitGiveAway(s)
		s.Onboard("--mount", "app:/workspace/app:rw", "--workdir", "app")
		hostGit(s, "rm -r app/nested")
		s.Sh("ln -s " + s.Dir + "/private nested; mkdir -p made/.git; ln -s " + s.Dir + "/private made/.git/hooks")
		s.Run(0, "stop", "demo")
		foreseen := s.Resume(1, "--dry-run").Error
		require.NoFileExists(t, s.Dir+"/app/made/.git/commondir")
		refused := s.JSON(1, "start", "demo").Error
		require.Equal(t, refused.Message, foreseen.Message)
		require.Equal(t, "mount_unusable", refused.Code)
		require.Contains(t, refused.Message, "made/.git/hooks")
		hostGit(s, "rm app/made/.git/hooks")
		s.Run(0, refused.Remedy.Command[1:]...)
		require.Empty(t, s.Sh("cat nested/diary "+s.Dir+"/private/diary 2>/dev/null; true"))
	})
}

func TestAConfigThatTheHostReplacesIsReportedUntilARestart(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		withGitUser(s)
		hostGit(s, "git init -q app")
		gitGiveAway(s)
		require.Empty(t, s.Onboard("--mount", "app:/workspace/my app:rw").Warnings)
		hostGit(s, "git -C app config core.abbrev 9")
		warnings := s.JSON(0, "status", "demo").Warnings
		require.Len(t, warnings, 1)
		require.Contains(t, warnings[0], `"/workspace/my app/.git/config" was replaced on the host`)
		require.Equal(t, warnings, s.Resume(0).Warnings)
		require.Contains(t, s.Run(0, "doctor", "demo").Stdout, "berth start demo")
		s.Run(0, "stop", "demo")
		require.Empty(t, s.JSON(0, "start", "demo").Warnings)
	})
}

func TestGitPushesOverHTTPSWithAHandedTokenUnderTheUsersName(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	withGitUser(s)
	hostGit(s, "git init -q --bare served/app.git")
	backend := &cgi.Handler{Path: testbed.NeedProgram(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + s.Dir + "/served", "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=zoe"}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "zoe" || password != handedToken {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	ca := s.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	push := "export NO_PROXY= no_proxy=; git push -q " + server.URL + "/app.git HEAD:refs/heads/main"

	s.With("GITHUB_TOKEN="+handedToken).Onboard("--secret", "GITHUB_TOKEN", "--env", "GIT_USERNAME=zoe", "--ca-file", ca, "--allow", server.Listener.Addr().String())
	s.Sh("git init -q; git commit -q --allow-empty -m inside")
	require.Contains(t, s.Run(128, "exec", "demo", "--", "sh", "-c", push).Stderr, "could not read Username", "GitHub's token goes to no other host")

	s.With("GIT_TOKEN="+handedToken+"\n", "GITLAB_TOKEN=for-gitlab").Resume(0, "--secret", "GITHUB_TOKEN,GITLAB_TOKEN,GIT_TOKEN")
	s.Sh(push)
	require.Equal(t, "inside by "+gitAuthor+" zoe@example.com\n", hostGit(s, `git -C served/app.git log --format='%s by %an %ae' main`))

	// None of these commands makes a connection.
	require.Equal(t, "username=x-access-token\npassword="+handedToken+"\nusername=oauth2\npassword=for-gitlab\nhttps://github.com/o/r.git\nOwn\n",
		s.Sh(`for host in github.com gitlab.com; do echo url=https://$host/o/r | git credential fill | tail -n 2; done
			git ls-remote --get-url git@github.com:o/r.git; git config --global user.name Own; git config user.name`))
}

func TestGitsUserIsReadOnlyForARequestAboutRepositories(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	withGitUser(s)
	hostGit(s, "mkdir app")
	s.Onboard("--mount", "app:/workspace/app")
	require.Zero(t, rowOf(s).Settings.Git)
	s.With("TOKEN=1").Resume(0, "--secret", "TOKEN")
	hostGit(s, "git config --global user.name Another")
	s.Resume(0)
	require.Equal(t, gitAuthor+"\n", s.Sh("git config user.name"))
}
