//go:build vm

package vm

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/testbed"
)

func scenarios() []scenario {
	return []scenario{
		{
			name: "onboarding on Podman", startUp: startOwnPodman, prepare: prepareImagePull, check: checkImagePull,
			// An engine is slow here, so these are the points at which it has most that is not synced.
			points: []crashPoint{{"/images/create", 1}, {"/commit", 1}, {"/containers/create", 2}},
		},
		{name: "onboarding", stride: 4, prepare: prepareOnboarding, check: checkOnboarding},
		{name: "onboarding with a repository", stride: 12, prepare: prepareClone, check: checkClone},
		{name: "recreate", stride: 4, prepare: prepareRecreate, check: checkRecreate},
		{name: "snapshot", stride: 4, prepare: prepareSnapshot, check: checkSnapshot},
		{name: "restore", stride: 5, prepare: prepareRestore, check: checkRestore},
		{name: "pull", stride: 3, prepare: prepareWork("pull", "demo"), check: checkPulledWork},
		{name: "apply", stride: 7, prepare: prepareWork("pull", "demo", "--apply"), check: checkAppliedWork},
	}
}

// finishOnboarding repeats an onboarding that was cut short. One that succeeded needs no more than a start, and no key.
func finishOnboarding(s *testbed.Site, succeeded bool, flags ...string) {
	if succeeded {
		s.With("MODEL_KEY=").Run(0, "start", "demo")
	} else {
		s.Onboard(append(flags, "--resume")...)
	}
	harness.RequireConverged(s)
}

func prepareOnboarding(s *testbed.Site) []string { return s.Line() }

func checkOnboarding(s *testbed.Site, succeeded bool) {
	finishOnboarding(s, succeeded)
	require.Equal(s.T, "model heard hi\n", s.Run(0, "ask", "demo", "hi").Stdout)
}

func prepareRecreate(s *testbed.Site) []string {
	s.Write("first-id", harness.WithFiles(s))
	return []string{"onboard", "demo", "--resume", "--recreate-sandbox", "--env", "N=2"}
}

func checkRecreate(s *testbed.Site, succeeded bool) {
	first := harness.ContentOf(s.T, s.Dir+"/first-id")
	if succeeded {
		require.NotEqual(s.T, first, harness.RecordOf(s).Sandbox.ID)
	}

	s.Resume(0)
	replaced := harness.RequireConverged(s) != first
	files, n, _ := strings.Cut(s.Sh(harness.ListFilesScript+`; printf "N=$N"`), "N=")
	require.Equal(s.T, harness.ListedFiles, files)
	require.Equal(s.T, replaced, n == "2", "the change is whole or absent")
}

func prepareSnapshot(s *testbed.Site) []string {
	harness.WithFiles(s)
	return []string{"snapshot", "create", "demo", "cut"}
}

func checkSnapshot(s *testbed.Site, succeeded bool) {
	listed := slices.Contains(harness.TagsOf(s, "demo"), "cut")
	require.True(s.T, listed || !succeeded, "the snapshot is lost")
	s.Resume(0)
	if !listed {
		harness.TakeSnapshot(s, "create", "demo", "cut")
	}

	s.Sh("rm -r d ~/.profile")
	harness.TakeSnapshot(s, "restore", "demo", "cut", "--yes")
	require.Equal(s.T, harness.ListedFiles, s.Sh(harness.ListFilesScript))
}

func prepareRestore(s *testbed.Site) []string {
	s.Onboard()
	s.Sh(harness.WriteFilesScript + "; echo old >state; echo old >~/state")
	harness.TakeSnapshot(s, "create", "demo", "old")
	s.Sh("echo new >state; echo new >~/state")
	return []string{"snapshot", "restore", "demo", "old", "--yes"}
}

func checkRestore(s *testbed.Site, succeeded bool) {
	const show = "echo $(cat state ~/state); ls -A . ~ | grep restore; " + harness.ListFilesScript
	s.Resume(0)
	harness.RequireConverged(s)
	shown := s.Sh(show)

	if succeeded || !strings.HasPrefix(shown, "new") {
		require.Equal(s.T, "old old\n"+harness.ListedFiles, shown)
		harness.TakeSnapshot(s, "restore", "demo", "replaced-1", "--yes")
		shown = s.Sh(show)
	}
	require.Equal(s.T, "new new\n"+harness.ListedFiles, shown, "the later files are in place, or were kept")
}

// prepareClone makes a repository with a commit, and with work that is only staged or only in its files.
func prepareClone(s *testbed.Site) []string {
	harness.WithGitUser(s)
	harness.HostGit(s, `git init -q --template= app; cd app; echo one >a; git add a; git commit -qm first
		echo staged >b; git add b; echo loose >c`)
	return s.Line("--repo", "app")
}

func checkClone(s *testbed.Site, succeeded bool) {
	finishOnboarding(s, succeeded, "--repo", "app")
	require.Equal(s.T, "app\none\nstaged\nloose\nA  b\n?? c\n",
		s.Sh("set -e; ls -A ..; cat a b c; git fsck --no-dangling; git status --short"))
	require.Empty(s.T, s.Run(0, "diff", "demo").Stdout)
}

// prepareWork gives the agent a commit, another branch and uncommitted work.
func prepareWork(command ...string) func(*testbed.Site) []string {
	return func(s *testbed.Site) []string {
		harness.WithGitUser(s)
		harness.HostGit(s, "git init -q --template= app; cd app; echo one >a; git add a; git commit -qm first")
		s.Onboard("--repo", "app")
		s.Sh(`set -e; git checkout -qb side; git commit -q --allow-empty -m aside; git checkout -q main
			echo two >a; git commit -qam second; mkdir d; echo new >d/n`)
		return command
	}
}

// pullAgain repeats a pull that was cut short. Even before that, the user's repository has to be whole.
func pullAgain(s *testbed.Site, succeeded bool, flags ...string) {
	require.Empty(s.T, harness.HostGit(s, "git -C app fsck --no-dangling"))
	if !succeeded {
		s.Run(0, append([]string{"pull", "demo"}, flags...)...)
	}
	require.Equal(s.T, "aside\n", harness.HostGit(s, "git -C app log -1 --format=%s refs/berth/demo/heads/side"))
}

func checkPulledWork(s *testbed.Site, succeeded bool) {
	pullAgain(s, succeeded)
	require.Equal(s.T, "two\nnew\n", harness.HostGit(s, "git -C app show berth/demo:a berth/demo:d/n"))
}

func checkAppliedWork(s *testbed.Site, succeeded bool) {
	pullAgain(s, succeeded, "--apply")
	require.Equal(s.T, "two\nnew\n.git\na\nd\n", harness.HostGit(s, "cd app; cat a d/n; ls -A"))
	require.Empty(s.T, s.Run(0, "diff", "demo").Stdout)
}
