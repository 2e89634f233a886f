package onboard

import (
	"context"

	"berth/onboard/plan"
	"berth/onboard/report"
)

// A decision is the outcome of a pure function of what was observed.
type decision struct {
	action report.Action
	reason string
	idle   bool // the world already matches
}

func skip(reason string) decision  { return decision{report.Skip, reason, true} }
func apply(reason string) decision { return decision{report.Apply, reason, false} }

// A step looks at the world, decides, and changes it. Every kind of run, a dry
// one too, goes through the same observe and decide.
type step[Facts any] struct {
	observe func(*run, context.Context) (Facts, error)
	decide  func(Facts) (decision, error)
	// apply may change the decision, when the world turns out otherwise.
	apply func(*run, context.Context, Facts, *decision) error
}

func (s step[Facts]) take(ctx context.Context, r *run) (decision, error) {
	facts, err := s.observe(r, ctx)
	if err != nil {
		return decision{}, err
	}
	d, err := s.decide(facts)
	if err != nil || d.idle {
		return d, err
	}
	if r.request.DryRun {
		return d, r.predictRefusal(ctx, d.action)
	}
	if err := r.begin(); err != nil {
		return d, err
	}
	return d, s.apply(r, ctx, facts, &d)
}

// predictRefusal returns what a driver would refuse as it made or started the sandbox, which a dry run never asks
// it to.
func (r *run) predictRefusal(ctx context.Context, action report.Action) error {
	makes := action == report.Create || action == report.Recreate || action == report.Adopt
	starts := action == report.Start && !anyRunning(r.listed)
	if !makes && !starts {
		return nil
	}

	guard, err := plan.Guard(ctx, r.Store, r.Row.Name, r.plan.Inputs, r.plan.Settings)
	for _, warning := range guard.Warnings {
		r.events.Warn(warning)
	}
	return err
}
