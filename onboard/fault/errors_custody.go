package fault

import (
	"cmp"
	"fmt"

	"berth/onboard/prose"
)

// A SharedRepoError says that no name was given, in a repository of which several sandboxes have a clone.
type SharedRepoError struct{ Names []string }

func (e *SharedRepoError) Error() string {
	return fmt.Sprintf("name a sandbox: %s each have this repository", prose.List(e.Names))
}

// Explain implements Explainer.
func (e *SharedRepoError) Explain(s Situation) Explanation {
	return Explanation{"name_needed", ExitBadInput, Remedy{
		First: "put the name that you mean in place of " + e.Names[0], Command: s.Failed.WithName(e.Names[0]).Words(),
	}}
}

// A PushError says that the host's branches did not all reach the clone. The agent's own work is as it was.
type PushError struct {
	Err   error
	First string // what to do about it, if more is known than the cause
}

func (e *PushError) Error() string { return "the push failed: " + e.Err.Error() }

// Explain implements Explainer.
func (e *PushError) Explain(s Situation) Explanation {
	first := cmp.Or(e.First, "fix what git reports; `berth connect "+s.Name+"` opens a shell in the clone")
	return Explanation{"push_failed", ExitFailed, s.Retry(first)}
}

// An UnpulledError says that a destroy would lose work, or that nobody can tell whether it would.
type UnpulledError struct {
	Work  []string // phrases such as "2 commits"
	Doubt error    // why the clone could not be compared; not unwrapped, since its own remedy is no way to destroy
}

func (e *UnpulledError) Error() string {
	if e.Doubt != nil {
		return "it may have work that was never pulled, and Berth cannot tell: " + e.Doubt.Error()
	}

	return "it has work that was never pulled: " + prose.ShortList(e.Work, MaxListed)
}

// Explain implements Explainer.
func (e *UnpulledError) Explain(s Situation) Explanation {
	remedy := Remedy{
		Command: Command("pull", s.Name),
		Or:      &Remedy{First: "to destroy it and lose that work", Command: s.Failed.With("--discard").Words()},
	}
	if e.Doubt != nil {
		remedy.First = "fix that; or copy the files out with `berth cp " + s.Name + ":/workspace DIR`, " +
			"and use --discard"
	}
	return Explanation{"work_not_pulled", ExitConflict, remedy}
}
