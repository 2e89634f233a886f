package session

import (
	"slices"

	"berth/journal"
	"berth/registry"
)

// A Session is a journal, folded into what it now says.
type Session struct {
	ID      ID
	Records []journal.Record

	State    State
	Attempt  int
	Plan     *Plan
	Answers  []Answer     // those since the plan, in order
	Row      registry.Row // the last that it found or meant to write
	Failure  *Failure     // why the last attempt stopped
	Retiring bool
	Destroy  *Destroy

	log *journal.Log
}

// Unfinished reports whether a run may go on with the session. A nil one is not.
func (s *Session) Unfinished() bool {
	return s != nil && (s.State != Ready && s.State != Retired || s.Destroy != nil)
}

// Owner is the session and its latest attempt.
func (s *Session) Owner() registry.Owner {
	return registry.Owner{Session: string(s.ID), Attempt: s.Attempt}
}

func (s *Session) fold(records []journal.Record) {
	s.Records = append(s.Records, records...)
	for _, record := range records {
		switch r := record.(type) {
		case Attempt:
			s.State, s.Attempt, s.Failure = Preflight, r.Number, nil
		case Plan:
			s.Plan, s.Answers = &r, nil
		case Answer:
			s.Answers = slices.DeleteFunc(s.Answers, func(a Answer) bool { return a.Question == r.Question })
			if !r.Withdrawn {
				s.Answers = append(s.Answers, r)
			}
		case RowIntent:
			s.Row = r.Row
		case Move:
			s.State, s.Failure = r.To, r.Failure
		case Retire:
			s.Retiring = true
		case Destroy:
			s.Destroy = &r
		}
	}
}

// Append adds records, and returns once they are on disk.
func (s *Session) Append(records ...journal.Record) error {
	err := s.log.Append(records...)
	if err == nil {
		s.fold(records)
	}
	return err
}

// Note records a move without waiting for the disk. If a power cut loses it, the
// next run finds the step's work done.
func (s *Session) Note(move Move) error {
	err := s.log.Note(move)
	if err == nil {
		s.fold([]journal.Record{move})
	}
	return err
}

// Close releases the journal's file.
func (s *Session) Close() {
	if s != nil {
		s.log.Close()
	}
}
