package repository

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/doctor"
	"berth/onboard/report"
	"berth/onboard/testbed"
)

// siteWithClone has the sandbox demo on bubblewrap, with a clone of app as script leaves it.
func siteWithClone(t *testing.T, script string, flags ...string) *testbed.Site {
	t.Parallel()
	s := testbed.NewSite(t, "bwrap")
	newRepository(s, script)
	s.Onboard(repoFlags(s, "app", flags...)...)
	return s
}

// runIn runs berth in a folder below the Site's, and returns its status and all that it prints.
func runIn(s *testbed.Site, dir string, args ...string) (int, string) {
	cmd := s.Command(args...)
	cmd.Dir = filepath.Join(s.Dir, dir)
	output, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(output)
}

func requireKept(s *testbed.Site, because string, flags ...string) {
	s.T.Helper()
	refusal := s.JSON(4, append([]string{"destroy", "demo", "--yes"}, flags...)...).Error
	require.Equal(s.T, "work_not_pulled", refusal.Code)
	require.Contains(s.T, refusal.Message, because)
	require.Contains(s.T, refusal.Remedy.Or.Command, "--discard")
}

func TestTheNameMayBeLeftOutInsideTheRepository(t *testing.T) {
	s := siteWithClone(t, "mkdir web; git worktree add -q ../linked; git init -q ignored; echo ignored >> .git/info/exclude")
	s.Sh("echo loose > c.txt")
	for _, dir := range []string{"app", "app/web", "linked"} {
		status, said := runIn(s, dir, "diff", "--stat")
		assert.Zero(t, status, said)
		assert.Contains(t, said, "c.txt")
	}
	status, said := runIn(s, "app", "status")
	assert.Zero(t, status, said)
	assert.Regexp(t, `^name +demo\n`, said)
	for _, dir := range []string{".", "app/ignored"} {
		status, said := runIn(s, dir, "push")
		assert.Equal(t, 2, status)
		assert.Contains(t, said, "name a sandbox")
	}

	s.Run(0, "onboard", "other", "--provider", "echo", "--runtime", "bwrap", "--repo", "linked")
	for _, command := range []string{"diff", "pull", "push", "undo", "launch", "connect", "status", "logs"} {
		status, said := runIn(s, "app", command)
		assert.NotZero(t, status)
		assert.Contains(t, said, "demo and other each have this repository")
		assert.Contains(t, said, "berth "+command+" demo")
	}
	_, said = runIn(s, "app", "undo", "--redo")
	assert.Contains(t, said, "berth undo demo --redo")
}

func TestDestroyKeepsWorkThatWasNeverPulled(t *testing.T) {
	s := siteWithClone(t, "")
	s.Run(0, "onboard", "plain", "--provider", "echo", "--runtime", "bwrap")
	s.Sh("git checkout -qb topic; git commit -qm second --allow-empty; git checkout -q main; touch /tmp/same-run")
	requireKept(s, "the branch topic", "--force")

	var all struct{ Sandboxes []report.Result }
	require.NoError(t, json.Unmarshal([]byte(s.Run(4, "destroy", "--all", "--yes", "--json").Stdout), &all))
	assert.Equal(t, "work_not_pulled", all.Sandboxes[0].Error.Code)
	assert.Equal(t, report.StatusDestroyed, all.Sandboxes[1].Status)
	s.Sh("test -e /tmp/same-run")

	p := harness.StartInTerminal(t, s, "destroy", "demo")
	p.Ends(4)
	assert.NotContains(t, p.Shown(), "[y/N]")
	p = harness.StartInTerminal(t, s, "destroy", "demo", "--discard")
	p.Expect("never pulled: the branch topic")
	p.Expect("[y/N]")
	p.Press("y\n")
	p.Ends(0)
	harness.RequireNothingLeft(s)
}

func TestDestroyRefusesWhenItCannotTellAndDiscardAlwaysWorks(t *testing.T) {
	for name, harm := range map[string]func(*testing.T, *testbed.Site){
		"a broken clone": func(_ *testing.T, s *testbed.Site) { s.Sh("rm -r .git") },
		"no repository":  func(_ *testing.T, s *testbed.Site) { harness.HostGit(s, "mv app elsewhere") },
		"a damaged record": func(t *testing.T, s *testbed.Site) {
			require.NoError(t, os.WriteFile(s.Home.Repo("demo")+"/clone.json", []byte("{"), 0o600))
		},
		"no record of the sandbox": func(t *testing.T, s *testbed.Site) {
			require.NoError(t, os.Remove(harness.RecordPath(s)))
			require.NoError(t, os.RemoveAll(s.Home.Dir()+"/sessions"))
		},
		"no room for a throwaway": func(_ *testing.T, s *testbed.Site) { harness.BlockThrowaways(s) },
		"a silent sandbox":        func(_ *testing.T, s *testbed.Site) { harness.SuspendGuest(s) },
	} {
		t.Run(name, func(t *testing.T) {
			s := siteWithClone(t, "")
			harm(t, s)
			requireKept(s, "cannot tell")
			require.DirExists(t, s.Home.Files("demo"))
			s.Run(0, "destroy", "demo", "--yes", "--discard")
			require.NoDirExists(t, s.Home.Files("demo"))
			require.NoDirExists(t, s.Home.Repo("demo"))
		})
	}
}

func TestTheQuestionDoesNotWaitForAGitThatHangs(t *testing.T) {
	s := siteWithClone(t, "")
	s.Sh("git config filter.slow.clean 'sleep 600'; echo '* filter=slow' > .gitattributes")
	p := harness.StartInTerminal(t, s, "destroy", "demo", "--discard")
	p.Expect("git did not finish in 5s")
	p.Press("y\n")
	p.Ends(0)
	harness.RequireNothingLeft(s)
}

func TestNothingIsWrittenBetweenTheCheckAndTheDestroy(t *testing.T) {
	s := siteWithClone(t, "")
	// The filter runs during the check. It gives the agent its cue, and fails the check if the agent acts on it.
	s.Sh(`git config filter.cue.clean 'touch ~/cue; sleep 1; test ! -e ~/acted && cat'; git config filter.cue.required true
		echo 'a.txt filter=cue' > .git/info/attributes; touch -d 2020-01-01 a.txt
		setsid sh -c 'until test -e ~/cue; do sleep 0.05; done; touch ~/acted' >/dev/null 2>&1 &`)
	harness.CrashingAt(s, "BERTH_CRASH_ON=after append", "BERTH_CRASH_AT=1").Run(-1, "destroy", "demo", "--yes")
	require.FileExists(t, s.Home.Files("demo")+"/home/cue")
	require.NoFileExists(t, s.Home.Files("demo")+"/home/acted")
	for _, folder := range s.Processes() {
		require.NotContains(t, folder, "/sandbox/", "the agent has ended by the time that the intent is recorded")
	}
	s.Run(0, "destroy", "demo", "--yes")
	harness.RequireNothingLeft(s)
}

func TestADestroyThatHasBegunIsNotAskedAgain(t *testing.T) {
	s := siteWithClone(t, "")
	s.Sh("echo loose > c.txt")
	harness.CrashingAt(s, "BERTH_CRASH_ON=after append", "BERTH_CRASH_AT=1").Run(-1, "destroy", "demo", "--yes", "--discard")
	s.Run(0, "destroy", "demo", "--yes")
	harness.RequireNothingLeft(s)
}

func TestStatusAndTheDoctorKnowTheRepository(t *testing.T) {
	s := siteWithClone(t, "git checkout -qb private-branch")
	app := filepath.Join(s.Dir, "app")
	assert.Equal(t, report.RepoResult{Dir: app, Clone: "/workspace/app"}, s.JSON(0, "status", "demo").Repo)
	assert.Contains(t, s.Run(0, "status", "demo").Stdout, app+", cloned at /workspace/app")
	assert.Contains(t, s.Run(0, "list").Stdout, app)
	require.Empty(t, harness.FailedChecks(s, 0))
	failed := func(s *testbed.Site, id string) doctor.Check {
		check := harness.CheckOf(t, harness.DoctorReport(s, 1), id)
		require.Equal(t, doctor.CheckFail, check.Status)
		return check
	}

	assert.Equal(t, "install git", failed(s.With("PATH="+testbed.BarePath(t, "bwrap")), "repo").Remedy.First)

	harness.HostGit(s, "mv app moved")
	assert.Contains(t, failed(s, "repo").Remedy.First, "berth onboard demo --repo DIR")
	s.Run(1, "doctor", "--bundle", "bundle.json")
	for _, private := range []string{app, "/workspace/app", "private-branch", "a.txt"} {
		assert.NotContains(t, harness.ContentOf(t, s.Dir+"/bundle.json"), private)
	}
	s.Run(0, "onboard", "demo", "--repo", "moved")

	s.Run(0, "ask", "demo", "RUN rm -rf .git")
	s.Run(0, append(failed(s, "clone").Remedy.Command[1:], "--yes")...)
	require.Empty(t, harness.FailedChecks(s, 0))

	require.NoError(t, os.Remove(s.Home.Repo("demo")+"/clone.json"))
	assert.Equal(t, "berth destroy demo --discard", strings.Join(failed(s, "repo").Remedy.Command, " "))
}

func TestTheHostsGitDoesNotRunOnceAnAgentCanWriteItsSettings(t *testing.T) {
	s := siteWithClone(t, "")
	harness.HostGit(s, "chmod -R a+rwX app")
	s.Run(0, "onboard", "other", "--provider", "echo", "--runtime", "bwrap", "--mount", "app:/app:rw", "--trust-git")
	for _, command := range []string{"diff", "pull", "push"} {
		assert.Contains(t, s.JSON(1, command, "demo").Error.Message, "the agent of other can write")
	}
	requireKept(s, "the agent of other can write")
}
