package onboard

import (
	"cmp"
	"context"
	"time"

	"berth/journal"
	"berth/onboard/internal/session"
	"berth/registry"
)

// onlyRetires reports whether --fresh has nothing to start from: no published sandbox, and no flags.
func (r *run) onlyRetires() bool {
	return r.request.Fresh && len(r.request.Options) == 0 && r.request.Config == "" && !r.Row.HasSandbox() &&
		(r.Row.Exists() || r.Session != nil)
}

// retireAlone drops a first onboarding, and begins no other.
func (r *run) retireAlone(ctx context.Context) (err error) {
	if r.request.DryRun {
		return nil
	}
	if err := r.takeLock(ctx); err != nil {
		return err
	}
	r.plan.Place = r.Row.Place
	if r.Row.Exists() {
		if r.driver, err = r.Driver(r.Row.Place); err == nil && !r.Session.Unfinished() {
			r.Session, err = r.Journals().Next(r.Row.Name)
		}
	}
	if err == nil && r.Session.Unfinished() {
		err = r.retire(ctx)
	}
	if err != nil {
		return err
	}
	return cmp.Or(r.sweep(ctx), r.tidy(), journal.Remove(r.Home.CAFile(r.Row.Name)))
}

// retire closes the unfinished session's intents, and then the session.
func (r *run) retire(ctx context.Context) error {
	r.lock.Sign("the session " + string(r.Session.ID))
	if !r.Session.Retiring {
		if err := r.Session.Append(session.Retire{Time: time.Now()}); err != nil {
			return err
		}
	}
	if r.Row.State == registry.Pending {
		if err := r.abandon(ctx); err != nil {
			return err
		}
	}
	old := newMachine(r.Session.State)
	if err := old.fire(retire); err != nil {
		return err
	}
	return r.Session.Append(session.Move{Time: time.Now(), From: r.Session.State, To: old.state()})
}
