package repository

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/testbed"
)

// crashStride returns how far apart a sweep's crash points are on a Site's runtime.
func crashStride(s *testbed.Site) int {
	if s.Engine != nil {
		return harness.Sampled(13)
	}
	return harness.Sampled(3)
}

func TestAKilledUndoAndTheSameCommandAgainGoBackOneStep(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		s.Onboard(repoFlags(s, newRepository(s, ""))...)
		turnRuns(s, "echo two > a.txt")
		turnRuns(s, "echo three > a.txt")

		killed := true
		for n := 1; killed; n += crashStride(s) {
			first := harness.CrashingAt(s, fmt.Sprint("BERTH_CRASH_AT=", n)).Try("undo", "demo", "--yes")
			killed = first.Status == -1
			if first.Stdout == "" { // The user has not been told that it is done.
				if n%2 == 0 {
					s.Run(0, "start", "demo") // Another command may be the one to finish the restore.
				}
				undo(s)
			}
			require.Equal(t, "two\n", s.Sh("cat a.txt"), first.Stderr)

			require.Equal(t, 2, undo(s, "--redo").Undoable, first.Stderr)
			require.Equal(t, "three\n", s.Sh("cat a.txt"), first.Stderr)
			require.True(t, killed || n > 1, "undo has no crash point")
		}
		require.Empty(t, harness.TagsOf(s, "demo"))
		require.Less(t, len(checkpointsOf(s)), 2+5, "what killed commands left is pruned")
	})
}

func TestAKilledCheckpointLeavesTheSandboxRunningAndUndoRight(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		s.Onboard(repoFlags(s, newRepository(s, ""))...)
		turnRuns(s, "echo two > a.txt")
		undo(s) // so that the checkpoint has undone work to keep

		killed := true
		for n := 1; killed; n += crashStride(s) {
			before := s.Sh(fmt.Sprint("echo ", n, " | tee a.txt"))
			killed = harness.KillAt(s, n, []string{"ask", "demo", "RUN echo spoilt > a.txt"})
			if killed {
				turnRuns(s, "echo spoilt > a.txt")
			}
			undo(s)
			require.Equal(t, before, s.Sh("cat a.txt"))
			require.True(t, killed || n > 1, "a checkpoint has no crash point")
		}
		harness.TakeSnapshot(s, "restore", "demo", "undone-1", "--yes")
		require.Equal(t, "two\n", s.Sh("cat a.txt"))
	})
}

func TestTheRemedyForAKilledRedoOfMissingFilesIsARedo(t *testing.T) {
	s := undoSite(t)
	turnRuns(s, "echo two > a.txt")
	turnRuns(s, "echo three > a.txt")
	undo(s)
	s.Run(0, "stop", "demo")
	require.NoError(t, os.RemoveAll(s.Home.Files("demo")+"/workspace"))

	var remedy []string
	for n := 1; !slices.Contains(remedy, "undo"); n++ {
		require.True(t, harness.KillAt(s, n, []string{"undo", "demo", "--redo", "--yes"}))
		remedy = s.JSON(6, "start", "demo").Error.Remedy.Command
	}
	s.Run(0, remedy[1:]...)
	s.Run(0, "start", "demo")
	require.Equal(t, "three\n", s.Sh("cat a.txt"))
}
