package results

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/fault"
	"berth/onboard/usage"
)

var (
	first  = Key{"sum", "small", 1}
	second = Key{"sum", "small", 2}

	aTurn = Turn{Usage: usage.Totals{Requests: 2, Input: 900, Output: 40, Cost: usage.Dollar / 100}, Took: time.Second}
	aPass = Grade{Verdict: Passed, Reward: new(1.0), Took: time.Millisecond}
)

func aPlan() Plan {
	return Plan{
		Tasks:  []Item{{"sum", map[string]string{"instruction.md": "add", "tests": "check"}}},
		Arms:   []Item{{"small", map[string]string{"model": "m1"}}},
		Trials: 2,
	}
}

func open(t testing.TB, dir string, plan Plan) *Folder {
	f, err := Open(dir, plan)
	require.NoError(t, err)
	t.Cleanup(f.Close)
	return f
}

func begin(t testing.TB, f *Folder, key Key) *Attempt {
	attempt, err := f.Begin(key)
	require.NoError(t, err)
	return attempt
}

// takeTurn begins an attempt whose agent leaves both files, and finishes.
func takeTurn(t testing.TB, f *Folder, key Key) *Attempt {
	attempt := begin(t, f, key)
	write(t, attempt.TapePath, "tape")
	write(t, attempt.SnapshotPath, "work")
	require.NoError(t, attempt.FinishTurn(aTurn))
	return attempt
}

// halfDone returns a closed folder in which the first trial has passed, and the second waits for its grader.
func halfDone(t testing.TB) string {
	f := open(t, t.TempDir(), aPlan())
	defer f.Close()
	require.NoError(t, takeTurn(t, f, first).Finish(aPass))
	takeTurn(t, f, second)
	return f.Dir()
}

func write(t testing.TB, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func read(t testing.TB, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func contentOf(t testing.TB, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[path] = read(t, filepath.Join(dir, path))
		}
		return err
	}))
	return files
}

// refusal requires that Open refuses and changes nothing.
func refusal(t *testing.T, dir string, plan Plan) error {
	before := contentOf(t, dir)
	_, err := Open(dir, plan)
	require.Error(t, err)
	require.Equal(t, before, contentOf(t, dir))
	return err
}

func requireHalfDone(t *testing.T, f *Folder) {
	dir := filepath.Join(f.Dir(), "trials/sum/small")
	require.Equal(t, []Trial{{first, &aTurn, &aPass, dir + "/1/turn-1.tape", dir + "/1/work-1.snapshot"}}, f.Finished())
	require.Equal(t, []Key{second}, f.Pending())
	require.Equal(t, Trial{second, &aTurn, nil, dir + "/2/turn-1.tape", dir + "/2/work-1.snapshot"}, f.Trial(second))
}

func TestAFinishedAgentIsGradedFromItsSnapshot(t *testing.T) {
	dir := halfDone(t)
	before := contentOf(t, dir)
	f := open(t, dir, aPlan())
	require.Equal(t, before, contentOf(t, dir))
	requireHalfDone(t, f)

	attempt := begin(t, f, second)
	require.Equal(t, "work", read(t, attempt.Trial().Snapshot))
	require.ErrorContains(t, attempt.FinishTurn(aTurn), "has a turn already")
	require.NoError(t, attempt.Finish(aPass))
	require.Empty(t, f.Pending())
}

func TestTheStoredSampleOpens(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../../../testdata/formats/v2/results")))
	requireHalfDone(t, open(t, dir, aPlan()))
}

func TestAnEarlierAttemptIsFencedOut(t *testing.T) {
	f := open(t, t.TempDir(), aPlan())
	stale := begin(t, f, first)
	write(t, stale.TapePath, "cut short")

	latest := begin(t, f, first)
	require.NoFileExists(t, stale.TapePath)
	write(t, stale.SnapshotPath, "late")
	require.ErrorIs(t, stale.FinishTurn(aTurn), ErrFenced)
	require.ErrorIs(t, stale.Finish(Grade{Verdict: Void}), ErrFenced)

	failed := Grade{Verdict: Failed, Reason: "out of time"}
	require.NoError(t, latest.FinishWithTurn(aTurn, failed))
	require.ErrorContains(t, latest.Finish(aPass), "has a result already")
	_, err := f.Begin(first)
	require.ErrorContains(t, err, "has a result already")

	f.Close()
	require.Equal(t, []Trial{{Key: first, Turn: &aTurn, Grade: &failed}}, open(t, f.Dir(), aPlan()).Finished())
}

func TestOnlyPlannedTrialsAndChecksBegin(t *testing.T) {
	f := open(t, t.TempDir(), aPlan())
	for _, key := range []Key{{"sum", "small", 3}, {"sum", "small", 0}, {"sum", "large", 1}, CheckOf("other")} {
		_, err := f.Begin(key)
		require.ErrorContains(t, err, "the plan has no")
	}

	require.NoError(t, takeTurn(t, f, CheckOf("sum")).Finish(aPass))
	f.Close()
	plan := aPlan()
	plan.Arms = append(plan.Arms, Item{Name: "oracle"})
	f = open(t, f.Dir(), plan)
	require.Equal(t, &aPass, f.Trial(CheckOf("sum")).Grade)
	require.Empty(t, f.Finished())
}

func TestTrialsAreRecordedInParallel(t *testing.T) {
	plan := aPlan()
	plan.Trials = 16
	f := open(t, t.TempDir(), plan)
	var group sync.WaitGroup
	for _, key := range f.Pending() {
		group.Go(func() {
			if attempt, err := f.Begin(key); assert.NoError(t, err) {
				assert.NoError(t, attempt.FinishWithTurn(aTurn, aPass))
			}
		})
	}
	group.Wait()
	f.Close()
	require.Len(t, open(t, f.Dir(), plan).Finished(), 16)
}

func TestOneEvalUsesAFolderAtATime(t *testing.T) {
	f := open(t, t.TempDir(), aPlan())
	require.ErrorIs(t, refusal(t, f.Dir(), aPlan()), fault.ErrResultsBusy)
}

func TestTheUsersOwnFilesAreNoResultsFolder(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/site/index.html", "mine")
	var notResults *fault.NotResultsError
	require.ErrorAs(t, refusal(t, dir+"/site", aPlan()), &notResults)
	_, err := Open(dir+"/site/index.html", aPlan())
	require.ErrorAs(t, err, &notResults)

	for i, harmless := range []string{".gitkeep", "plan.json.draft"} {
		write(t, fmt.Sprint(dir, "/", i, "/", harmless), "")
		open(t, fmt.Sprint(dir, "/", i), aPlan())
	}
}

func TestNoValueOrHostPathIsStored(t *testing.T) {
	t.Setenv("HOME", "/home/zebra")
	dir, plan := t.TempDir(), aPlan()
	plan.Judge, plan.Arms[0].Parts["endpoint"] = "zebra", "https://zebra.example"
	f, err := Open(dir, plan, "/srv/zebra/tasks")
	require.NoError(t, err)
	defer f.Close()

	reason := dir + "/a, /home/zebra/b, /srv/zebra/tasks/c: " + strings.Repeat("é", maxReason)
	require.NoError(t, begin(t, f, first).Finish(Grade{Verdict: Void, Reason: reason}))
	require.Regexp(t, "^…/a, …/b, …/c: é{900,999}…$", f.Trial(first).Grade.Reason)
	for path, text := range contentOf(t, dir) {
		assert.NotContains(t, text, "zebra", path)
		assert.NotContains(t, text, dir, path)
	}
}

// BenchmarkFolder records trials and opens them again. Time and memory for one trial should not grow with their number.
func BenchmarkFolder(b *testing.B) {
	for _, trials := range []int{100, 1000} {
		b.Run(fmt.Sprint(trials), func(b *testing.B) {
			plan := aPlan()
			plan.Trials = trials
			b.ReportAllocs()
			for b.Loop() {
				f := open(b, b.TempDir(), plan)
				for _, key := range f.Pending() {
					require.NoError(b, takeTurn(b, f, key).Finish(aPass))
				}
				f.Close()
				require.Len(b, open(b, f.Dir(), plan).Finished(), trials)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*trials), "µs/trial")
		})
	}
}

func TestOnlyAVoidCheckIsRunAgain(t *testing.T) {
	dir, task := t.TempDir(), aPlan().Tasks[0].Name
	f := open(t, dir, aPlan())
	trial := f.Pending()[0]
	require.NoError(t, takeTurn(t, f, CheckOf(task)).Finish(Grade{Verdict: Void}))
	require.NoError(t, takeTurn(t, f, trial).Finish(Grade{Verdict: Void}))
	f.Close()

	f = open(t, dir, aPlan())
	_, err := f.Begin(trial)
	require.ErrorContains(t, err, "has a result already")
	require.True(t, f.OwesCheck(task))
	require.NoError(t, takeTurn(t, f, CheckOf(task)).Finish(Grade{Verdict: Failed}))
	f.Close()

	f = open(t, dir, aPlan())
	require.False(t, f.OwesCheck(task))
	_, err = f.Begin(CheckOf(task))
	require.ErrorContains(t, err, "has a result already")
}
