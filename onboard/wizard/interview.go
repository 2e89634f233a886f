// Package wizard decides which question to ask next, and turns the answers into an onboarding.
package wizard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"berth/journal/home"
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

// An Interview gathers a Request from a person, one Question at a time. All of the
// wizard's logic is here. Its methods are for one goroutine at a time.
//
// The answers are in the journal and nowhere else. The next question is worked
// out from them, and the run reads them from there, so nothing is asked twice.
type Interview struct {
	Store state.Store
	Dir   string // where the user is; a repository there is offered

	state.Sandbox
	request option.Request
	lock    *state.Lock

	opened    bool
	offered   bool           // resuming has been offered, or need not be
	askAll    bool           // the flags were not enough, so every topic is asked about
	changing  bool           // the sandbox exists, and only what is chosen from the menu is asked about
	repo      string         // the answer about the repository, while there is no name to journal it under
	reopened  []string       // questions that a failure has reopened
	drifted   *report.Result // a run that was refused for drift
	question  *Question      // the question that is waiting for its answer
	origin    string         // where the answer would be sent, if it is a key
	problems  map[string]string
	askedName bool
	askedAny  bool
	chosen    option.Options // what the answers amounted to, as of the last run
	typed     []string       // the variables that typed secrets stood in for
	autostart bool           // the user wants autostart; kept here so that it survives a failed run
}

// NewInterview starts an interview. It asks only what the request leaves open, which may be nothing.
func NewInterview(store state.Store, request option.Request) *Interview {
	options := option.Options{}
	maps.Copy(options, request.Options)
	request.Options = options
	offered := request.Fresh || len(request.Options) > 0 || request.Config != ""
	return &Interview{Store: store, request: request, problems: map[string]string{}, offered: offered}
}

// Next returns the question to ask now, or nil when there is none left. It may
// take seconds. An error is a *Failure, and ends the interview.
func (iv *Interview) Next(ctx context.Context) (*Question, error) {
	q, err := iv.next(ctx)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, iv.Abandon(err)
	}
	iv.question = q
	if q != nil {
		q.Problem, iv.askedAny = iv.problems[q.ID], true
	}
	return q, nil
}

func (iv *Interview) next(ctx context.Context) (*Question, error) {
	if iv.drifted != nil {
		return driftQuestion(*iv.drifted), nil
	}
	if !iv.opened {
		if q, err := iv.open(ctx); q != nil || err != nil {
			return q, err
		}
	}
	if !iv.askAll && !iv.changing && len(iv.reopened) == 0 {
		return nil, nil
	}
	d, err := iv.draft(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range topics() {
		if d.answered(t.id) || !d.wants(t.id) {
			continue
		}
		if q := t.ask(d, ctx); q != nil {
			q.ID, iv.origin = t.id, d.OriginOf(t.id)
			if iv.changing {
				d.startFromCurrent(q)
			}
			return q, nil
		}
	}
	return nil, nil
}

// open decides which sandbox the interview is about. It ignores errors in the request and in
// stored state, because the onboarding finds them again and reports them with a remedy.
func (iv *Interview) open(ctx context.Context) (*Question, error) {
	if iv.request.LoadConfig(ctx) != nil {
		iv.opened = true
		return nil, nil //nolint:nilerr // the run finds it again, and has the remedy
	}
	if iv.request.Name == "" {
		return iv.askWhich(ctx)
	}
	var err error
	if err = registry.CheckName(iv.request.Name); err == nil {
		err = iv.reload()
	}
	iv.opened = true
	if err != nil || iv.Destroying() {
		return nil, nil //nolint:nilerr // the run finds it again, and has the remedy
	}
	if iv.Session.Unfinished() && !iv.offered && !iv.request.Resume {
		iv.opened = false
		return resumeQuestion([]state.Entry{{Sandbox: iv.Sandbox}}, false), nil
	}
	if iv.request.Fresh && !iv.Row.HasSandbox() {
		if err := iv.startOver(ctx); err != nil {
			return nil, err
		}
	}
	return nil, iv.decideScope(ctx)
}

// decideScope settles which topics are asked about: all for a new sandbox, a menu for an existing one, or none.
func (iv *Interview) decideScope(ctx context.Context) error {
	if iv.Row.HasSandbox() {
		iv.repo = "" // The answer was about a new sandbox.
	} else if iv.repo != "" && iv.repo != option.None {
		iv.request.Options["repo"] = []string{iv.repo}
	}
	d, err := iv.draft(ctx)
	isNew := iv.RecordedPlan().Place.Runtime == ""
	iv.askAll = err == nil && isNew && (len(iv.Answers()) > 1 || !d.suffices())
	iv.changing = err == nil && iv.offersMenu() && (iv.hasAnswer(menuID) || !iv.Session.Unfinished())
	if !iv.askAll || len(iv.Answers()) > 0 {
		return nil
	}

	if iv.repo == "" {
		return iv.recordRequest(ctx)
	}
	delete(iv.request.Options, "repo") // As an answer, it can be taken back.
	if err := iv.recordRequest(ctx); err != nil {
		return err
	}
	return iv.record(ctx, session.Answer{Question: "repo", Value: iv.repo}, home.Secret{})
}

func (iv *Interview) hasAnswer(question string) bool {
	return slices.ContainsFunc(iv.Answers(), func(a session.Answer) bool { return a.Question == question })
}

// recordRequest begins the journal with the name and the flags, which a resumed wizard must not ask for.
func (iv *Interview) recordRequest(ctx context.Context) error {
	flags, err := iv.request.Options.Cleaned()
	if err != nil {
		return err
	}
	if iv.request.Config != "" {
		flags[plan.ConfigFlag] = []string{iv.request.Config}
	}
	// Flags whose values may contain a secret go to the secret store instead of the journal.
	sensitive, secret := option.Options{}, home.Secret{}
	for flag, values := range flags {
		if slices.ContainsFunc(values, func(value string) bool { return option.Find(flag).MaySpill(value) }) {
			sensitive[flag] = values
			delete(flags, flag)
		}
	}
	if text, _ := json.Marshal(sensitive); len(sensitive) > 0 {
		secret = home.NewSecret(string(text))
	}
	return iv.record(ctx, session.Answer{Question: "name", Value: iv.request.Name, Flags: flags}, secret)
}

func (iv *Interview) reload() (err error) {
	iv.Session.Close()
	iv.Sandbox, err = iv.Store.Load(iv.request.Name)
	return err
}

// startOver drops a first onboarding, with its answers.
func (iv *Interview) startOver(ctx context.Context) error {
	iv.request.Fresh = false
	if !iv.Known() {
		return nil
	}
	fresh := option.Request{Name: iv.request.Name, Fresh: true, Wait: iv.request.Wait}
	if result := onboard.Onboard(ctx, iv.Store, fresh, iv.lock, nil); result.Error != nil {
		return result.Error
	}
	return iv.reload()
}

// record journals an answer, and then stores the secret that it names.
func (iv *Interview) record(ctx context.Context, answer session.Answer, secret home.Secret) (err error) {
	if iv.lock == nil {
		if iv.lock, err = iv.Store.Lock(ctx, iv.request.Name, iv.request.Wait); err != nil {
			return err
		}
		iv.lock.Sign("the wizard")
		if err := iv.reload(); err != nil {
			return err
		}
	}
	if !iv.Session.Unfinished() {
		if iv.Session, err = iv.Store.Journals().Next(iv.request.Name); err != nil {
			return err
		}
	}
	answer.Time = time.Now()
	if !secret.IsZero() {
		answer.Secret = home.NewSecretID(iv.request.Name)
	}
	if err := iv.Session.Append(answer); err != nil {
		return err
	}
	if answer.Secret != "" {
		if err := iv.Store.Home.WriteSecret(answer.Secret, secret); err != nil {
			return err
		}
	}
	return iv.Store.Home.PruneSecrets(iv.request.Name, iv.SecretIDs())
}

// Trail returns the answers so far.
func (iv *Interview) Trail() (trail []Answered) {
	if !iv.opened {
		return nil
	}
	trail = []Answered{{"name", iv.request.Name}}
	for _, a := range iv.Answers() {
		if t := topicOf(a.Question); t.label != "" && a.Value != option.Paste {
			trail = append(trail, Answered{t.label, option.DescribeAnswer(a)})
		}
	}
	return trail
}

// Abandon explains an interview that was left: by a signal, with the cause
// Interrupted, or at the end of input, with io.EOF.
func (iv *Interview) Abandon(cause error) *fault.Failure {
	if errors.Is(cause, io.EOF) {
		cause = fault.ErrNoAnswer
	}
	s := remedy.Situation{Name: iv.request.Name, Request: iv.request}
	if iv.opened && iv.Known() {
		s.Command = []string{"onboard", s.Name, "--resume"}
	}
	return remedy.ExplainIn(cause, s)
}

// Close closes the journal and releases the sandbox's lock.
func (iv *Interview) Close() {
	iv.Session.Close()
	iv.lock.Release()
	iv.lock = nil
}
