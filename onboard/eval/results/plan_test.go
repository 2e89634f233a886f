package results

import (
	"testing"

	"github.com/stretchr/testify/require"

	"berth/onboard/fault"
)

func TestDriftIsRefusedByName(t *testing.T) {
	dir := halfDone(t)
	for want, change := range map[string]func(*Plan){
		`task "sum" has changed (tests)`:            func(p *Plan) { p.Tasks[0].Parts["tests"] = "stricter" },
		`task "sum" has changed (solution)`:         func(p *Plan) { p.Tasks[0].Parts["solution"] = "new" },
		`task "sum" is missing`:                     func(p *Plan) { p.Tasks[0].Name = "renamed" },
		`arm "small" has changed (agent and model)`: func(p *Plan) { p.Arms[0].Parts = map[string]string{"agent": "a"} },
		"--judge has changed":                       func(p *Plan) { p.Judge = "m2" },
	} {
		plan := aPlan()
		plan.Trials++
		change(&plan)
		var drift *fault.EvalDriftError
		require.ErrorAs(t, refusal(t, dir, plan), &drift)
		require.Equal(t, []string{want}, drift.Changes)
	}

	same := aPlan()
	same.Arms[0].Parts["later option"] = ""
	requireHalfDone(t, open(t, dir, same))
}

func TestTasksArmsAndTrialsCanBeAdded(t *testing.T) {
	dir, plan := halfDone(t), aPlan()
	plan.Tasks, plan.Arms = append([]Item{{Name: "abs"}}, plan.Tasks...), append(plan.Arms, Item{Name: "nop"})
	plan.Trials = 3
	f := open(t, dir, plan)
	require.Len(t, f.Pending(), 11)
	require.Equal(t, []Key{{"abs", "small", 1}, {"abs", "nop", 1}, {"sum", "nop", 1}, {"abs", "small", 2}}, f.Pending()[:4])
	digest := digestOf(f.Plan())
	f.Close()

	// Asking for less runs less, and loses nothing.
	plan.Arms, plan.Trials = plan.Arms[1:], 1
	f = open(t, dir, plan)
	require.Equal(t, []Key{{"abs", "nop", 1}, {"sum", "nop", 1}}, f.Pending())
	require.Equal(t, digest, digestOf(f.Plan()))
	require.Len(t, f.Finished(), 1)
}

func TestAPlanThatCannotBeStoredWritesNothing(t *testing.T) {
	for want, change := range map[string]func(*Plan){
		"at least one trial":  func(p *Plan) { p.Trials = 0 },
		"at most 100000":      func(p *Plan) { p.Trials = MaxTrials + 1 },
		"the same name":       func(p *Plan) { p.Arms = append(p.Arms, Item{Name: "Small"}) },
		`".." cannot name`:    func(p *Plan) { p.Tasks[0].Name = ".." },
		`"a/b" cannot name`:   func(p *Plan) { p.Arms[0].Name = "a/b" },
		`"a\xff" cannot name`: func(p *Plan) { p.Arms[0].Name = "a\xff" },
	} {
		plan := aPlan()
		change(&plan)
		require.ErrorContains(t, refusal(t, t.TempDir(), plan), want)
	}

	plan := aPlan()
	plan.Arms[0].Name = "SMALL"
	require.ErrorContains(t, refusal(t, halfDone(t), plan), "the same name")
}
