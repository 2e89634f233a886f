package usage

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal"
	"berth/journal/home"
	"berth/registry"
)

var (
	estimate = Totals{Requests: 1, Input: 80, Estimated: 1, HeldTokens: 920}
	answered = Totals{Requests: 1, Input: 100, Cached: 60, Output: 10, Cost: 1234}
)

func open(t testing.TB, dir string) *Ledger {
	l := Open(dir)
	t.Cleanup(l.Close)
	return l
}

func request(t testing.TB, l *Ledger, budget registry.Budget, model string) error {
	charge, err := l.Admit(t.Context(), budget, "openai", model, estimate)
	if err != nil {
		return err
	}
	return charge.Settle(t.Context(), answered)
}

func total(t *testing.T, dir string) Totals {
	lines, err := Read(dir)
	require.NoError(t, err)
	return lines.since("")
}

func TestALedgerThatIsCutAnywhereCountsEachRequestThatLeftOnce(t *testing.T) {
	dir, cut := t.TempDir(), t.TempDir()
	require.NoError(t, request(t, open(t, dir), registry.Budget{}, "m"))
	whole, err := os.ReadFile(Path(dir))
	require.NoError(t, err)

	for size := range len(whole) + 1 {
		require.NoError(t, os.WriteFile(Path(cut), whole[:size], 0o600))
		before := []Totals{{}, estimate, answered}[bytes.Count(whole[:size], []byte("\n"))]
		l := Open(cut)
		if size%40 == 0 {
			require.NoError(t, request(t, l, registry.Budget{}, "m"))
			before = before.Plus(answered)
		}
		l.Close()
		require.Equal(t, before, total(t, cut))
	}
}

func TestParallelRequestsOvershootByLessThanOneAndAreNotRefusedEarly(t *testing.T) {
	dir, budget := t.TempDir(), registry.Budget{Tokens: 2500}
	l := open(t, dir)
	var refused atomic.Int64
	var all sync.WaitGroup
	for range 64 {
		all.Go(func() {
			if err := request(t, l, budget, "m"); err != nil {
				assert.ErrorAs(t, err, new(*SpentError))
				refused.Add(1)
			}
		})
	}
	all.Wait()
	assert.EqualValues(t, 23, total(t, dir).Requests, "22 requests of 110 tokens leave room, and 23 do not")
	assert.EqualValues(t, 64-23, refused.Load())
}

func TestARequestWaitsForTheHoldOfAnotherProcess(t *testing.T) {
	dir, budget := t.TempDir(), registry.Budget{Tokens: 1000}
	charge, err := open(t, dir).Admit(t.Context(), budget, "openai", "m", estimate)
	require.NoError(t, err)
	other := open(t, dir)
	_, wait, err := other.tryAdmit(t.Context(), budget, "openai", "m", estimate)
	require.NoError(t, err)
	assert.NotNil(t, wait)

	require.NoError(t, charge.Settle(t.Context(), answered))
	assert.NoError(t, request(t, other, budget, "m"))
}

func TestAKilledProcessLeavesItsHold(t *testing.T) {
	dir, budget := t.TempDir(), registry.Budget{Tokens: 1000}
	charge, err := open(t, dir).Admit(t.Context(), budget, "openai", "m", estimate)
	require.NoError(t, err)
	charge.underWay.Unlock() // as a kill does
	assert.EqualError(t, request(t, open(t, dir), budget, "m"),
		"the budget is spent: 80 of 1,000 tokens used, and 920 held for requests whose usage is not known")
}

func TestTwoWritersLoseNothingAndTheFileStaysSmall(t *testing.T) {
	dir := t.TempDir()
	slow, err := open(t, dir).Admit(t.Context(), registry.Budget{}, "openai", "m", estimate)
	require.NoError(t, err)
	var all sync.WaitGroup
	for _, count := range []int{600, 20} {
		l := open(t, dir)
		all.Go(func() {
			for i := range count {
				assert.NoError(t, request(t, l, registry.Budget{}, fmt.Sprint("model", i)))
			}
		})
	}
	all.Wait()
	require.NoError(t, slow.Settle(t.Context(), answered))

	assert.Equal(t, Totals{Requests: 621, Input: 62100, Cached: 37260, Output: 6210, Cost: 621 * 1234}, total(t, dir))
	records, err := decoder().ReadLog(Path(dir))
	require.NoError(t, err)
	assert.LessOrEqual(t, len(records), maxChanges)
	assert.Len(t, sumOf(records), maxModelsPerDay+1)
}

func TestOldDaysAreFoldedAndStillCount(t *testing.T) {
	lines, now := Lines{}, time.Now().UTC()
	for day := range 1000 {
		lines.add(lines.keyFor("openai", "m", now.AddDate(0, 0, -day)), answered)
	}
	assert.Len(t, lines.folded(now), maxDays+2)
	assert.Equal(t, lines.since(""), lines.folded(now).since(""))
}

func TestDamageAndItsRepairLiftNoBudget(t *testing.T) {
	dir, budget := t.TempDir(), registry.Budget{Tokens: 5000, Per: registry.PerDay}
	l := open(t, dir)
	require.NoError(t, request(t, l, budget, "lost"))
	require.NoError(t, request(t, l, budget, "kept"))
	text, err := os.ReadFile(Path(dir))
	require.NoError(t, err)
	damaged := bytes.Replace(text, []byte("lost"), []byte("?"), 2)
	require.NoError(t, os.WriteFile(Path(dir), damaged, 0o600))

	require.ErrorAs(t, request(t, l, budget, "m"), new(*journal.DamagedError))
	charge, err := l.Admit(t.Context(), registry.Budget{}, "openai", "m", estimate)
	require.NoError(t, err, "without a budget, requests go on")
	require.Error(t, charge.Settle(t.Context(), answered))

	aside := filepath.Join(t.TempDir(), "aside")
	require.NoError(t, Repair(t.Context(), dir, aside, budget, time.Now()))
	kept, err := os.ReadFile(aside)
	require.NoError(t, err)
	assert.Equal(t, damaged, kept)
	require.ErrorAs(t, request(t, l, budget, "m"), new(*SpentError))

	l.now = func() time.Time { return time.Now().Add(24 * time.Hour) }
	require.NoError(t, request(t, l, budget, "m"))
	assert.EqualValues(t, 3, total(t, dir).Requests, "the salvaged one, the one during the damage, and the last")
}

func TestALedgerThatCannotBeWrittenAdmitsNothingUnderABudget(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "usage")
	require.NoError(t, os.WriteFile(dir, nil, 0o600))
	l, budget := open(t, dir), registry.Budget{USD: 5}
	require.ErrorAs(t, request(t, l, budget, "m"), new(*journal.WriteError))

	require.NoError(t, os.Remove(dir))
	require.NoError(t, request(t, l, budget, "m"))
	assert.Equal(t, answered, total(t, dir))
}

func TestTheStoredSampleOpens(t *testing.T) {
	lines, err := Read("../../testdata/formats/v2/usage")
	require.NoError(t, err)
	assert.Equal(t, Lines{
		{"2026-12-30", "anthropic", "claude"}: {
			Requests: 1, Input: 1000, Cached: 600, CacheWrite: 100, Output: 10, Cost: 1605000,
		},
		{"2026-12-31", "custom", "m"}: {Requests: 1, Input: 80, Unpriced: 1, Estimated: 1, HeldTokens: 920},
	}, lines)

	since := time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC)
	all, latest := lines.Report("demo", registry.Budget{}, time.Time{}, since), lines.Report("", registry.Budget{}, since, since)
	assert.Equal(t, "2 requests, 1,080 tokens in and 10 out", all.String())
	assert.Equal(t, "1 request, 1,000 tokens in and 10 out, $0.0016", all.Models[0].String())
	assert.Equal(t, all.Days[1:], latest.Days)
}

func BenchmarkARequestUnderABudget(b *testing.B) {
	l := open(b, b.TempDir())
	for b.Loop() {
		require.NoError(b, request(b, l, registry.Budget{Tokens: 1e15, Per: registry.PerDay}, "m"))
	}
}

func TestErasingANameLeavesNothingOfItsLedger(t *testing.T) {
	h := home.At(t.TempDir())
	require.NoError(t, request(t, open(t, h.Usage("demo")), registry.Budget{Tokens: 10_000}, "m"))
	require.NoError(t, h.Erase("demo"))
	assert.NoDirExists(t, h.Usage("demo"))
}
