package fault

import (
	"fmt"
	"os"
	"path/filepath"

	"berth/onboard/prose"
)

// ErrResultsBusy says that another process holds a results folder's lock.
var ErrResultsBusy = define(CodeBusy, ExitConflict, "another eval is using the results folder",
	func(s Situation) Remedy { return s.Retry("wait for the other eval to finish") })

// An EvalPlanError says that the tasks, arms and trials of an eval cannot go into one results folder.
type EvalPlanError struct{ Err error }

func (e *EvalPlanError) Error() string { return e.Err.Error() }

// Explain implements Explainer.
func (*EvalPlanError) Explain(s Situation) Explanation {
	return Explanation{CodeBadInput, ExitBadInput, s.Retry("change the tasks, the arms or --trials")}
}

// A NotResultsError says that --out names something of the user's.
type NotResultsError struct{ Dir string }

func (e *NotResultsError) Error() string {
	return fmt.Sprintf("--out %s is neither an empty folder nor one with an eval's results", e.Dir)
}

// Explain implements Explainer.
func (*NotResultsError) Explain(s Situation) Explanation {
	return Explanation{CodeBadInput, ExitBadInput, intoNewFolder(s)}
}

// An EvalDriftError says that results would no longer be comparable with those that are stored.
type EvalDriftError struct{ Changes []string }

func (e *EvalDriftError) Error() string {
	return "the results folder was begun with other inputs: " + prose.ShortList(e.Changes, MaxListed)
}

// Explain implements Explainer.
func (*EvalDriftError) Explain(s Situation) Explanation {
	remedy := intoNewFolder(s)
	remedy.Or = new(s.Retry("to keep the finished trials, undo the change; a changed arm can join under a new name"))
	return Explanation{"inputs_changed", ExitDrift, remedy}
}

// A ResultsDamagedError says that a results folder cannot be used. Nothing in it was changed.
type ResultsDamagedError struct {
	Err    error    // the first fault
	Trials []string // the folder of each trial that has one; empty if the fault is in the plan
}

func (e *ResultsDamagedError) Error() string {
	if len(e.Trials) > 1 {
		return fmt.Sprintf("%d stored trials cannot be used; one is %v", len(e.Trials), e.Err)
	}
	return "the stored results cannot be used: " + e.Err.Error()
}

func (e *ResultsDamagedError) Unwrap() error { return e.Err }

// Explain implements Explainer.
func (e *ResultsDamagedError) Explain(s Situation) Explanation {
	remedy := intoNewFolder(s)
	if len(e.Trials) > 0 {
		remedy = s.Retry("move " + prose.ShortList(e.Trials, MaxListed) + " out of the results folder; only those trials run again")
	}
	return Explanation{"state_damaged", ExitDamaged, remedy}
}

// intoNewFolder returns the remedy that starts an eval over, in a folder that does not exist yet.
func intoNewFolder(s Situation) Remedy {
	out := filepath.Clean(s.Failed.Value("out"))
	if base := filepath.Base(out); base == "." || base == ".." || base == "/" {
		out = filepath.Join(out, "results")
	}
	for n := 2; ; n++ {
		dir := fmt.Sprintf("%s-%d", out, n)
		if _, err := os.Lstat(dir); err != nil {
			return s.Retry("", "--out", dir)
		}
	}
}
