package fault

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"berth/journal"
	"berth/onboard/internal/session"
	"berth/onboard/prose"
	"berth/registry"
)

// A Situation is what a remedy is made from. Remedies follow one rule: the command keeps everything that the user
// asked for, and changes at most the one value that caused the failure.
type Situation struct {
	Name string
	Plan session.Plan

	Failed     CommandLine // repeats the command that failed
	Requested  CommandLine // onboards the sandbox with every flag that the user gave
	Resumption CommandLine // goes on with the onboarding, without the flags that the journal has recorded

	Onboarding bool // the command that failed is `berth onboard`
	Recorded   bool // the journal has the plan, so --resume needs no flags
	Standalone bool // the command has no sandbox to resume, so all three command lines are the one that failed
	Unfinished bool // no onboarding has published the sandbox yet
	NamesModel bool // the user has said something about the provider, the model or its key

	// MovePort returns the plan's ports, with another port of this machine in place of the given one.
	MovePort func(registry.Port) []registry.Port
}

// Retry returns the remedy that repeats the command that failed, with more flags, after the user has done first.
func (s Situation) Retry(first string, flags ...string) Remedy {
	return Remedy{First: first, Command: s.Failed.With(flags...).Words()}
}

// Resume returns the remedy that goes on with the onboarding, with more flags, after the user has done first.
// A standalone command is repeated instead, and without those flags, which are onboarding's.
func (s Situation) Resume(first string, flags ...string) Remedy {
	return Remedy{First: first, Command: s.Resumption.WithIf(!s.Standalone, flags...).Words()}
}

// Offer returns the remedy that runs a changed request. If that leaves out a flag which nothing has recorded,
// the request as it was comes first, and the shorter one is the second choice, which says what it gives up.
func (s Situation) Offer(first string, changed CommandLine) Remedy {
	var dropped []string
	for _, name := range slices.Compact(s.Requested.flagNames()) {
		if name != "resume" && !changed.Has(name) { // --resume asks for no setting.
			dropped = append(dropped, "--"+name)
		}
	}

	unrecorded := s.Standalone || s.Onboarding && !s.Recorded
	if len(dropped) == 0 || !unrecorded {
		return Remedy{First: first, Command: changed.Words()}
	}
	return Remedy{
		First:   first,
		Command: s.Requested.Words(),
		Or:      &Remedy{First: "to go on without " + prose.List(dropped), Command: changed.Words()},
	}
}

// Wait returns the remedy for a sandbox that another command is using. It waits longer than the last try did.
func (s Situation) Wait() Remedy {
	takesWait := []string{
		"onboard", "start", "stop", "restart", "destroy", "doctor", "snapshot", "undo", "diff", "pull", "push",
	}
	if !slices.Contains(takesWait, s.Failed.Verb()) {
		return s.Retry("wait for the other command to finish")
	}

	waited, _ := time.ParseDuration(s.Failed.Value("wait")) // It is zero if there was no --wait.
	return s.Retry("", "--wait", ShortDuration(max(10*time.Minute, 2*waited)))
}

// BringBack returns the remedy for a sandbox with a part that is not running.
func (s Situation) BringBack() Remedy {
	if s.Onboarding && s.Plan.Place.Runtime != "" { // Resuming is what has just failed.
		return s.Resume("stop what is left of the sandbox with `berth stop " + s.Name + "`")
	}
	return s.Resume("")
}

// Repair returns the remedy that has the doctor make the repair.
func (s Situation) Repair() Remedy {
	return Remedy{Command: NewCommandLine("doctor", "--fix").WithName(s.Name).Words()}
}

// WriteAdvice says what to do about a file that could not be written.
func (s Situation) WriteAdvice(e *journal.WriteError) string {
	if errors.Is(e, syscall.ENOSPC) || errors.Is(e, syscall.EDQUOT) {
		return "make room on the disk that holds " + e.Path
	}
	if out := s.Failed.Value("out"); out != "" && onOneBranch(out, e.Path) {
		return "make " + e.Path + " writable, or give another --out"
	}
	return "make " + e.Path + " writable, or set BERTH_HOME to a folder that is"
}

// onOneBranch reports whether one of two paths is in the other.
func onOneBranch(a, b string) bool {
	a, errA := filepath.Abs(a)
	b, errB := filepath.Abs(b)
	return errA == nil && errB == nil && (strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/"))
}
