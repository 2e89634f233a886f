package onboard

import (
	"context"
	"errors"

	"berth/onboard/fault"
	"berth/onboard/inspect"
	"berth/onboard/repo"
)

// owesClone reports whether the plan has a repository that the sandbox lacks. A sandbox is published with a
// repository only once the clone is whole, so the row is all that there is to observe.
func owesClone(f inspect.Facts) bool {
	return f.Plan.Settings.Repo.Exists() && !f.Row.Settings.Repo.Exists()
}

// updateClone is settleClone for the published sandbox, which it starts if that is needed.
func (r *run) updateClone(ctx context.Context, f inspect.Facts) error {
	if owesClone(f) {
		if err := r.ensureRunning(ctx); err != nil {
			return err
		}
	}
	return r.settleClone(ctx, r.Row.Sandbox.ID)
}

// settleClone makes the plan's repository true of the running sandbox with an id, before that is published.
func (r *run) settleClone(ctx context.Context, id string) error {
	planned, published := r.plan.Settings.Repo, r.Row.Settings.Repo
	cloner := repo.Cloner{
		Store: r.Store, Name: r.Row.Name, Settings: r.plan.Settings, Mounts: r.plan.Inputs.Mounts, Events: r.events,
	}
	switch {
	case planned.Host == published.Host:
		return nil
	case published.Exists():
		return cloner.Repoint(ctx)
	}

	guest, err := r.gateway(id).Link(ctx)
	if err != nil {
		return err
	}
	defer guest.Close()

	err = cloner.Clone(ctx, guest)
	if failed, ok := errors.AsType[*fault.CloneError](err); ok {
		failed.Unmade = !r.Row.HasSandbox()
	}
	return err
}

// inheritClone comes before a new sandbox gets the files of a snapshot of source, which have source's clone in them.
func (r *run) inheritClone(source string) error {
	row, err := r.Rows().Load(source)
	if place := r.plan.Settings.Repo.Guest; err != nil || place == "" || place != row.Settings.Repo.Guest {
		return nil //nolint:nilerr // Without source's record, the clone finds those files in its way, and says so.
	}
	return repo.Inherit(r.Home, source, r.Row.Name)
}
