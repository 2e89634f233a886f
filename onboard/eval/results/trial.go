package results

import (
	"fmt"
	"time"

	"berth/onboard/usage"
)

// A Key names one trial: one arm on one task. Trial counts from 1.
type Key struct {
	Task  string `json:"task"`
	Arm   string `json:"arm"`
	Trial int    `json:"trial"`
}

// CheckOf returns the key of the run that checks a task's own solution. It is stored and resumed as any trial is,
// but is in no list of trials.
func CheckOf(task string) Key { return Key{Task: task, Arm: "oracle"} }

// isVoidCheck reports whether a grade is that of a check which says nothing about its task, as when an image could
// not be pulled. Such a check can be run again, from its start.
func isVoidCheck(key Key, grade *Grade) bool {
	return key == CheckOf(key.Task) && grade.Verdict == Void
}

func (k Key) String() string { return fmt.Sprintf("trial %d of %s on %s", k.Trial, k.Arm, k.Task) }

// A Verdict is how a trial ended.
type Verdict string

// The verdicts. A void trial says nothing about its arm, and is left out of the rates.
const (
	Passed Verdict = "passed"
	Failed Verdict = "failed"
	Void   Verdict = "void"
)

// A Turn is what an agent's turn took.
type Turn struct {
	Usage usage.Totals  `json:"usage,omitzero"`
	Took  time.Duration `json:"took_ns,omitempty"`
	Error string        `json:"error,omitempty"` // what the agent ended with, if its work is graded all the same
}

// A Grade ends a trial.
type Grade struct {
	Verdict Verdict       `json:"verdict"`
	Reward  *float64      `json:"reward,omitempty"` // nil if no grader gave one
	Reason  string        `json:"reason,omitempty"` // why it is void, or failed without a reward
	Usage   usage.Totals  `json:"usage,omitzero"`   // of the judge
	Took    time.Duration `json:"took_ns,omitempty"`
}

// A Trial is what is known of one trial.
type Trial struct {
	Key
	Turn  *Turn  // nil until the agent has finished, and if it never ran
	Grade *Grade // nil until the trial has ended
	// The files that the turn left, as paths that begin with the results folder. Empty if it left none.
	Tape, Snapshot string
}
