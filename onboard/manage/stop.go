// Package manage has the everyday commands on a sandbox that exists, one function for each.
package manage

import (
	"cmp"
	"context"
	"time"

	"berth/onboard/inspect"
	"berth/onboard/remedy"
	"berth/onboard/report"
	"berth/onboard/state"
)

// Stop ends a name's sandbox, gateway and model server, and keeps all else.
func Stop(ctx context.Context, store state.Store, name string, wait time.Duration) report.Result {
	if err := stop(ctx, store, name, wait); err != nil {
		return remedy.FailedResult(err, name, remedy.WithWait(wait, "stop", name)...)
	}
	s, _ := store.Load(name)
	result := inspect.Describe(s)
	result.Status = report.StatusStopped
	return result
}

func stop(ctx context.Context, store state.Store, name string, wait time.Duration) error {
	if _, err := store.LoadKnown(name); err != nil {
		return err
	}
	lock, err := store.Lock(ctx, name, wait)
	if err != nil {
		return err
	}
	defer lock.Release()
	lock.Sign("`berth stop`")
	s, err := store.LoadKnown(name)
	if err != nil {
		return err
	}
	unrecorded := store.RecordStop(name)
	return cmp.Or(store.Halt(ctx, s), unrecorded)
}
