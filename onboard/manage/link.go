package manage

import (
	"context"
	"errors"
	"time"

	"berth/onboard/fault"
	"berth/onboard/gateway"
	"berth/onboard/inspect"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
)

// Link connects to a running sandbox. It takes no lock unless the gateway has to be started.
func Link(ctx context.Context, store state.Store, name string) (*link.Client, registry.Row, error) {
	if err := registry.CheckName(name); err != nil {
		return nil, registry.Row{}, err
	}
	row, err := store.Rows().Load(name)
	if err != nil {
		return nil, row, err
	}
	if row.HasSandbox() {
		handle := store.GatewayOf(row)
		pid := handle.PID()
		guest, err := handle.Link(ctx)
		replaced := errors.Is(err, gateway.ErrHung) && handle.AwaitRestart(ctx, pid)
		if alive, _ := handle.Alive(); err == nil || alive && !replaced && !errors.Is(err, runtime.Unreachable) {
			return guest, row, err
		}
	}
	if row, err = restartGateway(ctx, store, name); err != nil {
		return nil, row, err
	}
	guest, err := store.GatewayOf(row).Link(ctx)
	return guest, row, err
}

func restartGateway(ctx context.Context, store state.Store, name string) (registry.Row, error) {
	if s, err := store.LoadKnown(name); err != nil {
		return s.Row, err
	}
	// Whoever has the lock is most likely bringing the sandbox up.
	lock, err := store.Lock(ctx, name, 30*time.Second)
	if err != nil {
		return registry.Row{}, err
	}
	defer lock.Release()
	s, err := store.LoadPublished(name)
	if err != nil {
		return s.Row, err
	}

	status, _, err := inspect.Health(ctx, store, s, inspect.InstancesOf(ctx, store, name))
	switch {
	case status == report.StatusStopped && s.Recreating():
		return s.Row, fault.ErrUnfinished
	case err != nil && status != report.StatusDegraded, fault.IsUnanswered(err):
		return s.Row, err
	}
	handle := store.GatewayOf(s.Row)
	// The engine has just answered us, so replace a gateway that is still waiting to try the engine again.
	if _, err := handle.Report(ctx); errors.Is(err, runtime.Unreachable) {
		if err := handle.Stop(ctx); err != nil {
			return s.Row, err
		}
	}
	if err := handle.Start(store.Self); err != nil {
		return s.Row, err
	}
	_, err = handle.AwaitStart(ctx, false)
	return s.Row, err
}
