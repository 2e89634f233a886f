package onboarding

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/journal/home"
	"berth/onboard/doctor"
	"berth/onboard/report"
	"berth/onboard/testbed"
)

// copyOf copies the state folder with cp and its flags.
func copyOf(s *testbed.Site, flags, path string) *testbed.Site {
	other := harness.StateAt(s, path)
	harness.RunTool(s, "cp", flags, s.Home.Dir(), other.Home.Dir())
	return other
}

// withWork onboards demo with a maker's binary, and gives it files, a snapshot and
// something that lasts only as long as it runs. Where it can, it also gives it a cgroup.
func withWork(maker *testbed.Site) report.Result {
	var flags []string
	if os.Getuid() == 0 {
		flags = []string{"--pids", "200"}
	}
	made := maker.OnboardAfresh(flags...)
	maker.Sh(harness.WriteFilesScript + " && echo alive >/tmp/alive")
	harness.TakeSnapshot(maker, "create", "demo", "one")
	return made
}

func requireUndisturbed(s *testbed.Site, made report.Result) {
	s.T.Helper()
	status := s.JSON(0, "status", "demo")
	require.Equal(s.T, report.StatusReady, status.Status)
	require.Equal(s.T, made.Gateway.PID, status.Gateway.PID)
	require.Equal(s.T, harness.ListedFiles+"alive\n", s.Sh(harness.ListFilesScript+"; cat /tmp/alive"))
}

func TestNoCommandInACopyDisturbsTheOriginal(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		made := withWork(s)
		copied := copyOf(s, "-a", "far/away/copy")
		require.Contains(t, copied.Try("doctor", "--json").Stdout, "is a copy of "+s.Home.Dir())

		// On bubblewrap the files were copied too, so the copy has a sandbox of its own.
		refused := s.Engine != nil
		for _, args := range [][]string{
			{"stop", "demo"}, {"start", "demo"}, {"onboard", "demo", "--resume", "--recreate-sandbox"}, {"onboard", "demo", "--fresh"},
			{"exec", "demo", "--", "rm", "-r", "d"}, {"snapshot", "restore", "demo", "one", "--yes"},
		} {
			outcome := copied.Try(args...)
			require.Equal(t, refused, outcome.Status != 0, "%q: %s", args, outcome.Stderr)
			if refused {
				require.Contains(t, outcome.Stderr, "is a copy of "+s.Home.Dir())
			}
		}
		copied.Try("doctor", "--fix")
		requireUndisturbed(s, made)

		// The way on: a sandbox of the copy's own, from a snapshot.
		copied.Run(0, append([]string{"onboard", "mine", "--provider", "echo", "--snapshot", "demo:one"}, s.SandboxFlags()...)...)
		require.NotEqual(t, s.Home.ID(), copied.Home.ID())
		require.Equal(t, harness.ListedFiles, copied.Run(0, "exec", "mine", "--", "sh", "-c", harness.ListFilesScript).Stdout)

		said := copied.Run(0, "destroy", "--all", "--yes").Stderr
		if s.Engine != nil {
			require.Contains(t, said, "only this copy has forgotten demo")
		}
		copied.Run(0, "doctor", "--fix")
		harness.RequireNothingLeft(copied)
		requireUndisturbed(s, made)

		// A copy made of hard links shares the very locks of the original's processes.
		copyOf(s, "-al", "linked").Run(0, "destroy", "demo", "--yes")
		requireUndisturbed(s, made)
	})
}

func TestACopyOfTheReleasesFolderLeavesTheOriginalAlone(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		made := withWork(s.Released())
		copyOf(s, "-a", "far/away/copy").Run(0, "destroy", "demo", "--yes") // found by its processes
		requireUndisturbed(s, made)

		s.Released().Run(0, "stop", "demo")
		copyOf(s, "-a", "copy").Run(0, "destroy", "demo", "--yes") // found next door
		require.Equal(t, made.Sandbox.ID, s.Resume(0).Sandbox.ID)
		require.Equal(t, harness.ListedFiles, s.Sh(harness.ListFilesScript))
	})
}

func TestACopyOfTheReleasesFolderThatFindsNoOriginalDeletesNoVolume(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnDocker)
	withWork(s.Released())
	s.Released().Run(0, "stop", "demo")

	destroyed := copyOf(s, "-a", "far/away/copy").JSON(0, "destroy", "demo", "--yes")
	require.Len(t, destroyed.Warnings, 1)
	require.Contains(t, destroyed.Warnings[0], "the volumes of demo stay")
	s.Resume(0)
	require.Equal(t, harness.ListedFiles, s.Sh(harness.ListFilesScript))

	// The original has its identity by now, and so takes its proof along when it moves.
	moved := harness.StateAt(s, "moved")
	require.NoError(t, os.Rename(s.Home.Dir(), moved.Home.Dir()))
	moved.Resume(0)
	require.Empty(t, moved.JSON(0, "destroy", "demo", "--yes").Warnings)
	harness.RequireNothingLeft(moved)
}

func TestAMovedOrRestoredFolderKeepsItsSandboxes(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		withWork(s)
		id := s.Home.ID()
		works := func(at *testbed.Site) {
			t.Helper()
			at.Resume(0)
			require.Equal(t, harness.ListedFiles, at.Sh(harness.ListFilesScript))
			require.Equal(t, id, at.Home.ID())
		}

		// This is what mv does across file systems. The sandbox is left running each time.
		moved := copyOf(s, "-a", "far/away/moved")
		require.NoError(t, os.RemoveAll(s.Home.Dir()))
		require.Contains(t, moved.Try("doctor", "--json").Stdout, "has moved from "+s.Home.Dir())
		works(moved)
		require.Empty(t, s.Processes(), "nothing runs on from the deleted folder")

		backup := copyOf(moved, "-a", "backups/state")
		require.NoError(t, os.RemoveAll(moved.Home.Dir()))
		harness.RunTool(s, "cp", "-a", backup.Home.Dir(), moved.Home.Dir())
		works(moved)

		renamed := harness.StateAt(s, "renamed")
		require.NoError(t, os.Rename(moved.Home.Dir(), renamed.Home.Dir()))
		works(renamed)
		renamed.Run(0, "destroy", "demo", "--yes")
		harness.RequireNothingLeft(renamed)
	})
}

func TestTwoMachinesWithOneStatePathNeverMeet(t *testing.T) {
	t.Parallel()
	for _, first := range []string{"today", "the release"} {
		t.Run("the first runs "+first, func(t *testing.T) {
			t.Parallel()
			s := testbed.NewSite(t, testbed.OnDocker)
			maker := s
			if first != "today" {
				maker = s.Released()
			}
			made := withWork(maker)
			harness.KillProcesses(s, home.Gateway)
			require.NoError(t, os.Rename(s.Home.Dir(), s.Dir+"/first"))

			s.Run(0, "doctor", "--fix")
			require.Equal(t, report.StatusMissing, s.JSON(0, "destroy", "demo", "--yes").Status)
			s.OnboardAfresh()
			s.Sh("test ! -e d")
			s.Run(0, "destroy", "--all", "--yes")
			s.Run(0, "doctor", "--fix")

			require.NoError(t, os.RemoveAll(s.Home.Dir()))
			require.NoError(t, os.Rename(s.Dir+"/first", s.Home.Dir()))
			require.Equal(t, made.Sandbox.ID, s.Resume(0).Sandbox.ID)
			require.Equal(t, harness.ListedFiles+"alive\n", s.Sh(harness.ListFilesScript+"; cat /tmp/alive"))
		})
	}
}

func TestTheReleasesLabelAloneJustifiesNoRemoval(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnDocker)
	withWork(s.Released())
	pathID := s.Home.PathID()

	// The volumes have the first sandbox's id, which no record names after this.
	s.Released().Resume(0, "--recreate-sandbox")
	require.NoError(t, os.Remove(filepath.Join(s.Home.Sessions(), harness.NamesIn(s.Home.Sessions())[0])))

	// Another machine's sandbox, with the same label and name.
	foreignID := home.NewID()
	foreign, err := s.Engine.ContainerCreate(t.Context(), &container.Config{Image: testbed.Image, Cmd: []string{"true"}, Labels: map[string]string{
		"berth.home": pathID, "berth.name": "demo", "berth.owner": "demo", "berth.id": foreignID, "berth.image": "any"},
	}, nil, nil, nil, "berth-demo-"+foreignID)
	require.NoError(t, err)
	s.Resume(0)
	s.Run(0, "doctor", "--fix")

	// The proof of the volumes outlasts the container that used them, and a kill.
	harness.CrashingAt(s, "BERTH_CRASH_ON=after touch demo", "BERTH_CRASH_AT=1").Run(-1, "destroy", "demo", "--yes")
	require.NoError(t, s.Engine.ContainerRemove(t.Context(), "berth-demo-"+harness.RecordOf(s).Sandbox.ID, container.RemoveOptions{Force: true}))
	require.Empty(t, s.JSON(0, "destroy", "demo", "--yes").Warnings)
	require.Empty(t, s.Engine.Volumes(t, pathID))
	left := s.Engine.Containers(t, "berth.home="+pathID)
	require.Len(t, left, 1)
	require.Equal(t, foreign.ID, left[0].ID)

	// With the container gone beforehand, nothing proves the volumes, and they stay.
	require.NoError(t, s.Engine.ContainerRemove(t.Context(), foreign.ID, container.RemoveOptions{}))
	s.Released().Onboard()
	id := s.Released().Resume(0, "--recreate-sandbox").Sandbox.ID
	require.NoError(t, os.Remove(filepath.Join(s.Home.Sessions(), harness.NamesIn(s.Home.Sessions())[0])))
	require.NoError(t, s.Engine.ContainerRemove(t.Context(), "berth-demo-"+id, container.RemoveOptions{Force: true}))
	require.Contains(t, s.JSON(0, "destroy", "demo", "--yes").Warnings[0], "the volumes of demo stay")
	require.Len(t, s.Engine.Volumes(t, pathID), 2)
}

func TestADamagedIdentityLosesNoSandbox(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		made := withWork(s)
		oldID := s.Home.ID()
		s.Write("state/berth-identity", "cut")
		requireUndisturbed(s, made)
		require.Equal(t, "state_damaged", s.JSON(6, append([]string{"onboard", "other", "--provider", "echo"}, s.SandboxFlags()...)...).Error.Code)
		require.Equal(t, doctor.CheckFail, harness.CheckOf(t, harness.DoctorReport(s, 1), "identity").Status)

		require.Contains(t, harness.CheckOf(t, harness.DoctorReport(s, 0, "--fix"), "identity").Fixed, "made a new identity")
		requireUndisturbed(s, made)
		s.Run(0, "destroy", "demo", "--yes")
		if s.Engine != nil {
			require.Empty(t, s.Engine.Containers(t, "berth.home="+oldID))
			require.Empty(t, s.Engine.Volumes(t, oldID))
		}
	})
}

func TestAKillWhileTheIdentityIsMadeLeavesOne(t *testing.T) {
	t.Parallel()
	for _, point := range []string{"after draft state", "after rename state"} {
		s := testbed.NewSite(t, testbed.OnDocker)
		harness.CrashingAt(s, "BERTH_CRASH_ON="+point, "BERTH_CRASH_AT=1").Run(-1, s.Line()...)
		s.OnboardAfresh()
		require.Equal(t, s.Home.ID(), harness.RecordOf(s).Place.Home)
		require.NoFileExists(t, s.Home.IdentityPath()+".draft")
		harness.RequireConverged(s)
	}
}
