package manage

import (
	"cmp"
	"fmt"
	"time"

	"berth/onboard"
	"berth/onboard/fault"
	"berth/onboard/internal/session"
	"berth/onboard/option"
	"berth/onboard/plan"
	"berth/onboard/remedy"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/registry"
)

// A SessionReport is one journal, for people.
type SessionReport struct {
	ID       string         `json:"id"`
	Name     string         `json:"name"`
	State    string         `json:"state"` // a session's, or "damaged"
	Attempts int            `json:"attempts"`
	Started  time.Time      `json:"started,omitzero"`
	Timeline []Moment       `json:"timeline,omitempty"`
	Error    *fault.Failure `json:"error,omitempty"`
}

// A Moment is one record of a journal, in words. One that has no time of its own has that of the one before.
type Moment struct {
	Time time.Time `json:"time,omitzero"`
	What string    `json:"what"`
	Text string    `json:"text"`
}

// Sessions reports the journals of a name, the one with an id, or all if which is empty.
// Only the one with an id comes with its timeline.
func Sessions(store state.Store, which string) ([]SessionReport, error) {
	name := session.ID(which).Name()
	entries, err := store.Journals().List(name)
	reports := []SessionReport{}
	for _, entry := range entries {
		if which != name && which != string(entry.ID) {
			continue
		}
		report := SessionReport{ID: string(entry.ID), Name: entry.ID.Name(), State: string(report.StatusDamaged)}
		if s := entry.Session; entry.Err != nil {
			report.Error = remedy.Explain(entry.Err, report.Name)
		} else {
			report.describe(s)
		}
		if which == name {
			report.Timeline = nil
		}
		reports = append(reports, report)
	}
	return reports, err
}

func (r *SessionReport) describe(s *session.Session) {
	r.State, r.Attempts, r.Timeline = string(s.State), s.Attempt, timeline(s)
	if len(r.Timeline) == 0 {
		return
	}

	r.Started = r.Timeline[0].Time
	if s.Failure != nil {
		r.Error = &fault.Failure{Failure: *s.Failure}
	}
}

func timeline(s *session.Session) (moments []Moment) {
	var now time.Time
	add := func(what, text string) { moments = append(moments, Moment{now, what, text}) }
	for _, record := range s.Records {
		switch r := record.(type) {
		case session.Attempt:
			now = r.Time
			add(fmt.Sprint("attempt ", r.Number), "by Berth "+r.Berth)
		case session.Answer:
			now = r.Time
			if r.Withdrawn {
				add("answer", r.Question+" is taken back")
			} else {
				add("answer", r.Question+": "+option.DescribeAnswer(r))
			}
		case session.Plan:
			add("plan", describePlan(r))
		case session.RowIntent:
			if !r.Found {
				add("row", describeRow(r.Row))
			}
		case session.Move:
			now = r.Time
			switch {
			case r.Failure != nil:
				add(string(r.From), fmt.Sprintf("%s: %s", r.To, r.Failure.Message))
			case r.To == session.Retired:
				add(string(r.To), cmp.Or(r.Reason, "its change was dropped"))
			default:
				add(string(r.From), r.Action+": "+r.Reason)
			}
			if r.To == session.Ready {
				add(string(r.To), "the session is finished")
			}
		case session.Retire:
			now = r.Time
			add("fresh", "dropping the session's change")
		case session.Destroy:
			now = r.Time
			add("destroy", "deleting the sandbox and its files")
		}
	}
	return moments
}

func describePlan(p session.Plan) string {
	route := p.Settings.Route
	text := fmt.Sprintf("%s (%s) on %s, inputs %.19s",
		cmp.Or(route.Model, "the only model"), route.Provider, p.Place.Runtime, p.Inputs.Digest())
	if plan.Proved(p) {
		text += ", model tested"
	}
	if p.Consent != nil {
		text += ", may recreate"
	}
	return text
}

func describeRow(row registry.Row) string {
	switch {
	case !row.Exists():
		return "the name is free again"
	case row.Reservation.Create.ID != "":
		return fmt.Sprintf("revision %d reserves the sandbox %s", row.Revision, row.Reservation.Create.ID)
	case row.State == registry.Pending:
		return fmt.Sprintf("revision %d reserves its settings", row.Revision)
	case row.Verified == onboard.VerifySubject(row.Sandbox.ID, row.Settings.Route):
		return fmt.Sprintf("revision %d has the sandbox %s verified", row.Revision, row.Sandbox.ID)
	}
	return fmt.Sprintf("revision %d switches to the sandbox %s", row.Revision, row.Sandbox.ID)
}
