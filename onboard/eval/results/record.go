package results

import (
	"errors"
	"fmt"

	"berth/journal"
)

var (
	planDecoder  = journal.NewDecoder(journal.KindOf[frozenPlan]())
	trialDecoder = journal.NewDecoder(journal.KindOf[begun](), journal.KindOf[turned](), journal.KindOf[graded]())
)

// frozenPlan is a plan beside its digest.
type frozenPlan struct {
	Digest string `json:"digest"`
	Plan   Plan   `json:"plan"`
}

func (frozenPlan) Format() (string, int) { return "eval-plan", 1 }

// begun opens an attempt, and fences out all earlier ones.
type begun struct {
	Key
	Inputs  string `json:"inputs"` // the digest of the task, the arm and the judge
	Attempt int    `json:"attempt"`
}

func (begun) Format() (string, int) { return "trial-attempt", 1 }

// turned says that the agent has finished, and that its files are whole.
type turned struct {
	Attempt int `json:"attempt"`
	Turn
	Tape     bool   `json:"tape,omitempty"`
	Snapshot string `json:"snapshot,omitempty"` // its digest
}

func (turned) Format() (string, int) { return "trial-turn", 1 }

// graded ends a trial.
type graded struct {
	Attempt int `json:"attempt"`
	Grade
}

func (graded) Format() (string, int) { return "trial-grade", 1 }

// ErrFenced refuses a result from an attempt that a later one has replaced.
var ErrFenced = errors.New("the result is not from the trial's latest attempt")

// progress is what a trial's records add up to.
type progress struct {
	attempt int
	turn    *turned
	grade   *Grade
}

// replay adds up a trial's records, or says which line is wrong. Reading and writing both go through it, so nothing is
// written that would be refused later.
func replay(records []journal.Record, key Key, inputs string) (p progress, line int, err error) {
	for i, record := range records {
		if p, err = p.after(record, key, inputs); err != nil {
			return progress{}, i + 1, err
		}
	}
	return p, 0, nil
}

func (p progress) after(record journal.Record, key Key, inputs string) (progress, error) {
	switch r := record.(type) {
	case begun:
		switch {
		case r.Key != key:
			return p, fmt.Errorf("it is a copy of %s", r.Key)
		case r.Inputs != inputs:
			return p, errors.New("it was run with another task, arm or judge than the plan has")
		case p.grade != nil && !isVoidCheck(key, p.grade):
			return p, errors.New("the trial has a result already")
		case r.Attempt != p.attempt+1:
			return p, fmt.Errorf("attempt %d follows attempt %d", r.Attempt, p.attempt)
		}
		if p.grade != nil {
			p = progress{}
		}
		p.attempt = r.Attempt

	case turned:
		if err := p.admit(r.Attempt); err != nil {
			return p, err
		}
		if p.turn != nil {
			return p, errors.New("the trial has a turn already")
		}
		p.turn = &r

	case graded:
		if err := p.admit(r.Attempt); err != nil {
			return p, err
		}
		switch {
		case r.Verdict != Passed && r.Verdict != Failed && r.Verdict != Void:
			return p, fmt.Errorf("unknown verdict %.40q", r.Verdict)
		case r.Verdict == Passed && p.turn == nil:
			return p, errors.New("the trial passed without a turn")
		}
		p.grade = &r.Grade
	}
	return p, nil
}

func (p progress) admit(attempt int) error {
	switch {
	case attempt != p.attempt || attempt == 0:
		return ErrFenced
	case p.grade != nil:
		return errors.New("the trial has a result already")
	}
	return nil
}
