package onboard

import (
	"context"
	"sync"

	"berth/fingerprint"
	"berth/onboard/plan"
	"berth/runtime"
	"berth/runtime/guard"
)

// guarded gives a spec its guard. The mounts are searched once, when a driver is about to make or start the
// sandbox: by then the sandbox that it replaces has stopped, and can change nothing in them.
func (r *run) guarded(ctx context.Context, spec runtime.Spec, in fingerprint.Inputs) runtime.Spec {
	if len(in.Mounts) == 0 {
		return spec
	}
	spec.Guard = sync.OnceValues(func() ([]fingerprint.Mount, error) {
		found, err := plan.Guard(ctx, r.Store, spec.Name, in, r.plan.Settings)
		if err != nil {
			return nil, err
		}
		for _, warning := range found.Warnings {
			r.events.Warn(warning)
		}
		return found.Binds, found.Apply()
	})
	return spec
}

// checkGuardAhead refuses the mounts of a new sandbox while the old one, if there is one, is still running.
func (r *run) checkGuardAhead(ctx context.Context, in fingerprint.Inputs) error {
	if !r.Row.HasSandbox() {
		return nil
	}
	if r.plan.Recreates(r.Row) {
		if err := guard.ForgetGitFolders(r.Home.Mounts(r.Row.Name), r.Row.Sandbox.Receipt.Inputs.Mounts); err != nil {
			return err
		}
	}
	_, err := plan.Guard(ctx, r.Store, r.Row.Name, in, r.plan.Settings)
	return err
}
