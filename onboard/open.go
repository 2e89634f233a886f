package onboard

import (
	"context"
	"errors"
	"os"

	"berth/onboard/destroy"
	"berth/onboard/files"
	"berth/onboard/inspect"
	"berth/onboard/state"
	"berth/registry"
)

// open settles the name, takes its lock and reads its state. A name that has never been used is
// locked only once its plan is good, so that bad input writes nothing.
func (r *run) open(ctx context.Context) (err error) {
	if err := r.settleName(ctx); err != nil {
		return err
	}
	name := r.request.Name
	if name == "" {
		return nil // The plan reports it, with all else that is missing.
	}

	_, neverLocked := os.Stat(r.Home.NameLock(name))
	if neverLocked == nil && !r.request.DryRun && r.lock == nil {
		if r.lock, err = r.Lock(ctx, name, r.request.Wait); err != nil {
			return err
		}
	}

	if r.Sandbox, err = r.Load(name); err != nil {
		return err
	}
	return r.finishInterruptedWork(ctx)
}

// settleName takes the name from the request or its config file, or else picks the only one that can be meant.
func (r *run) settleName(ctx context.Context) (err error) {
	if err := r.request.LoadConfig(ctx); err != nil {
		return err
	}
	if r.request.Name == "" && (r.request.Resume || r.request.Fresh) {
		if r.request.Name, err = r.ChooseName(); err != nil {
			return err
		}
	}

	r.Row.Name = r.request.Name
	r.events.SetScope(r.request.Name, "")
	if r.request.Name == "" {
		return nil
	}
	return registry.CheckName(r.request.Name)
}

// finishInterruptedWork completes a restore or a destroy that was killed, so that the steps never see half of one.
func (r *run) finishInterruptedWork(ctx context.Context) error {
	if !r.Destroying() {
		if r.lock == nil || !r.Row.HasSandbox() {
			return nil
		}
		return files.FinishRestore(ctx, r.Store, r.Row)
	}

	if !r.request.DryRun {
		if err := r.takeLock(ctx); err != nil {
			return err
		}
		r.events.Warn("finishing a destroy that was interrupted")
		if err := destroy.Finish(ctx, r.Store, r.Sandbox, false); err != nil {
			return err
		}
	}
	r.Sandbox = state.Sandbox{Row: registry.Row{Name: r.request.Name}}
	return nil
}

// errOvertaken says that another run recorded a new name first, so the plan has to be made again.
var errOvertaken = errors.New("another run got there first")

// takeLock takes the name's lock if open did not.
func (r *run) takeLock(ctx context.Context) (err error) {
	if r.lock != nil {
		return nil
	}
	if r.lock, err = r.Lock(ctx, r.Row.Name, r.request.Wait); err != nil {
		return err
	}

	now, err := r.Load(r.Row.Name)
	if err != nil || now.Row.Revision != r.Row.Revision ||
		inspect.Describe(now).Attempt != inspect.Describe(r.Sandbox).Attempt {
		return errOvertaken
	}
	return nil
}
