package manage

import (
	"context"
	"time"

	"berth/onboard"
	"berth/onboard/fault"
	"berth/onboard/inspect"
	"berth/onboard/option"
	"berth/onboard/remedy"
	"berth/onboard/report"
	"berth/onboard/state"
)

// A RestartScope says how much a restart ends.
type RestartScope int

// The scopes of a restart.
const (
	RestartSandbox RestartScope = iota // the sandbox, its gateway and its model server
	RestartGateway                     // only the gateway: the sandbox's background processes go on
)

// StartSandbox brings up a sandbox as it is recorded. It is an onboarding that changes no setting.
func StartSandbox(
	ctx context.Context, store state.Store, name string, wait time.Duration, sink report.Sink,
) report.Result {
	start := option.Request{Name: name, Wait: wait, StartOnly: true}
	return withStatus(ctx, store, onboard.Onboard(ctx, store, start, nil, sink))
}

// Restart ends a sandbox or its gateway, whether it answers or not, and then does what StartSandbox does.
// It records no stop, so autostart finishes a restart that was killed.
func Restart(
	ctx context.Context, store state.Store, name string, scope RestartScope, wait time.Duration, sink report.Sink,
) report.Result {
	again := remedy.WithWait(wait, "restart", name)
	if scope == RestartGateway {
		again = append(again, "--gateway")
	}

	lock, s, err := store.LockPublished(ctx, name, wait, "`berth restart`")
	if err != nil {
		return remedy.FailedResult(err, name, again...)
	}
	defer lock.Release()

	if err := endForRestart(ctx, store, s, scope); err != nil {
		return remedy.FailedResult(err, name, again...)
	}
	start := option.Request{Name: name, Wait: wait, StartOnly: true}
	return withStatus(ctx, store, onboard.Onboard(ctx, store, start, lock, sink))
}

// endForRestart ends nothing of a sandbox that a start would refuse to bring back.
func endForRestart(ctx context.Context, store state.Store, s state.Sandbox, scope RestartScope) error {
	switch {
	case s.Recreating():
		return fault.ErrUnfinished
	case scope == RestartGateway:
		return store.GatewayOf(s.Row).Stop(ctx)
	}
	return store.Halt(ctx, s)
}

// withStatus makes a start that succeeded say what Status says. A start runs no check and takes no change,
// so the sandbox may be running and still not ready. The error then has the exit status 0, as in a report.
func withStatus(ctx context.Context, store state.Store, started report.Result) report.Result {
	if started.Error != nil {
		return started
	}

	now := inspect.StatusByName(context.WithoutCancel(ctx), store, started.Name)
	started.Status, started.Error = now.Status, now.Error
	if started.Error != nil {
		started.Error.Exit = 0
	}
	return started
}
