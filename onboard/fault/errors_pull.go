package fault

import (
	"fmt"
	"strconv"

	"berth/onboard/prose"
)

// ErrNoRepo is a command for a clone, on a sandbox that has none.
var ErrNoRepo = define("no_repository", ExitBadInput, "it has no clone of a repository", func(s Situation) Remedy {
	return Remedy{
		First:   "go to the repository that it should have",
		Command: Command("onboard", s.Name, "--resume", "--repo", "."),
	}
})

// A PullError says that the agent's work could not be read, checked or stored. The sandbox still has it.
type PullError struct {
	Err   error
	First string // what to do about it, if more is known than the cause
}

func (e *PullError) Error() string { return e.Err.Error() }

func (e *PullError) Unwrap() error { return e.Err }

// Explain implements Explainer.
func (e *PullError) Explain(s Situation) Explanation {
	first := e.First
	if first == "" {
		first = fmt.Sprintf("fix what git reports; `berth connect %s` opens a shell in the clone, "+
			"and `berth undo %[1]s` takes back the latest turn", s.Name)
	}
	return Explanation{"work_unreadable", ExitFailed, s.Retry(first)}
}

// A BranchError says that pull has brought the work, and may not move its branch.
type BranchError struct {
	Dir        string // the repository or submodule
	Branch     string // the one that is in the way
	Latest     string // the ref that has the work
	CheckedOut string // the working tree that has the branch, if that is the reason
}

func (e *BranchError) Error() string {
	reason := "has commits that this sandbox did not make"
	switch {
	case e.CheckedOut != "":
		reason = "is checked out in " + e.CheckedOut
	case e.Branch == "berth":
		reason = "leaves no room for branches whose names begin with berth/"
	}
	return fmt.Sprintf("the branch %s %s, so it was left alone; the agent's work is at %s", e.Branch, reason, e.Latest)
}

// Explain implements Explainer.
func (e *BranchError) Explain(s Situation) Explanation {
	first := fmt.Sprintf("rename it with `git -C %s branch -m %s NEW-NAME`", Quote(e.Dir), e.Branch)
	if e.Branch != "berth" {
		first = fmt.Sprintf("run `git merge %s` on that branch, or %s", e.Latest, first)
	}
	return Explanation{"branch_in_use", ExitConflict, s.Retry(first)}
}

// An ApplyError says that the user's files and the agent's changes do not go together.
type ApplyError struct {
	Paths      []string
	Submodules bool // the paths are submodules, which are more than files
}

func (e *ApplyError) Error() string {
	var quoted []string
	for _, path := range e.Paths {
		quoted = append(quoted, strconv.Quote(path))
	}
	shown := prose.ShortList(quoted, MaxListed)
	if e.Submodules {
		return "nothing was applied: only a merge can add, remove or move the submodule at " + shown
	}
	return "nothing was applied: the agent's changes conflict with what you have at " + shown
}

// Explain implements Explainer.
func (e *ApplyError) Explain(s Situation) Explanation {
	if e.Submodules {
		first := fmt.Sprintf("get the branch berth/%s, and merge it with git", s.Name)
		return Explanation{"apply_conflict", ExitConflict, Remedy{First: first, Command: Command("pull", s.Name)}}
	}
	remedy := s.Retry("move those files aside, or take back your changes to them")
	remedy.Or = &Remedy{First: "to get a branch, and resolve the conflicts with git", Command: Command("pull", s.Name)}
	return Explanation{"apply_conflict", ExitConflict, remedy}
}
