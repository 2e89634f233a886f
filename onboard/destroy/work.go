package destroy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"berth/onboard/fault"
	"berth/onboard/repo"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
)

const (
	// workCheckTimeout limits the search for unpulled work. The agent chooses what git runs, and it may never end.
	workCheckTimeout = time.Minute
	// workPreviewTimeout limits that search when it only words a question.
	workPreviewTimeout = 5 * time.Second
)

// A workSearch returns the work that is only in a sandbox's clone.
type workSearch func(context.Context, state.Store, registry.Row) ([]string, error)

// PreviewLoss returns what destroying a sandbox would lose now, or nil. It is quick, and so may be in doubt where
// Run is not.
func PreviewLoss(ctx context.Context, store state.Store, name string) *fault.UnpulledError {
	s, _ := store.Load(name) // checkWork reports damage.
	if !mayHaveClone(store, name, s) {
		return nil
	}
	lock, err := store.Lock(ctx, name, 0)
	if err == nil {
		defer lock.Release()
		lock.Sign("`berth destroy`")
		err = checkWork(ctx, store, name, repo.Unpulled, workPreviewTimeout)
	}
	if loss, ok := errors.AsType[*fault.UnpulledError](err); ok || err == nil {
		return loss
	}
	return &fault.UnpulledError{Doubt: err}
}

// protectWork refuses a destroy that would lose work. If it lets one go on, a sandbox with a clone has been stopped,
// so that its agent adds nothing after the check. The caller holds the name's lock.
func protectWork(ctx context.Context, store state.Store, q Request) error {
	if q.Discard {
		return nil
	}
	err := checkWork(ctx, store, q.Name, repo.StopIfPulled, workCheckTimeout)
	if q.Force && isEngineGone(err) { // That engine keeps the files.
		return nil
	}
	return err
}

func isEngineGone(err error) bool {
	return errors.Is(err, runtime.Unreachable) || errors.Is(err, runtime.Denied)
}

// mayHaveClone goes by the row, or by the clone's own record if the row is lost.
func mayHaveClone(store state.Store, name string, s state.Sandbox) bool {
	switch {
	case s.Destroying():
		return false
	case s.Row.Exists():
		return s.Row.Settings.Repo.Exists()
	}
	return store.JournaledRow(name).Settings.Repo.Exists() || repo.HasRecord(store.Home, name)
}

// checkWork returns a *fault.UnpulledError if the clone has work or may have, or the error of an absent engine.
func checkWork(ctx context.Context, store state.Store, name string, search workSearch, limit time.Duration) error {
	s, loadErr := store.Load(name)
	if !mayHaveClone(store, name, s) {
		return nil
	}
	row := s.Row
	if !row.Exists() {
		row = store.JournaledRow(name)
	}
	if !row.Settings.Repo.Exists() {
		return &fault.UnpulledError{Doubt: cmp.Or(loadErr, fault.ErrRowLost)}
	}
	if store.IsOriginals(row.Place) { // The files stay with the original state folder.
		return nil
	}

	driver, _, err := store.Instances(ctx, row.Place, name)
	if err != nil {
		return err
	}
	if found, err := driver.Files(ctx, name); err != nil || found == runtime.NoFiles {
		return err
	}

	tooLong := fmt.Errorf("git did not finish in %s", fault.ShortDuration(limit))
	limited, cancel := context.WithTimeoutCause(ctx, limit, tooLong)
	defer cancel()
	switch work, err := search(limited, store, row); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return &fault.UnpulledError{Doubt: cmp.Or(context.Cause(limited), err)}
	case len(work) > 0:
		return &fault.UnpulledError{Work: work}
	}
	return nil
}
