package manage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/gateway/masking"
	"berth/onboard/inspect"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/runtime/link"
	"berth/runtime/screen"
)

// reconnectTimeout is how long a terminal tries to get back to its interface.
const reconnectTimeout = 30 * time.Second

// Interface returns the command for the agent's own interface, once the agent can work.
// It takes the checkpoint for undo, so it is only for an interface that is about to start.
func Interface(ctx context.Context, store state.Store, name string, sink report.Sink) ([]string, error) {
	guest, row, err := Link(ctx, store, name)
	if err != nil {
		return nil, err
	}
	defer guest.Close()
	a, err := state.AgentOf(row)
	if err != nil {
		return nil, err
	}
	argv := a.Launch(store.SettingsInForce(row))
	if len(argv) == 0 {
		return nil, fault.ErrNoInterface
	}
	for _, warning := range inspect.OlderGuardWarnings(store, row) {
		sink(report.Event{Kind: report.Warning, Name: name, Message: warning})
	}
	if status, err := guest.Service(ctx); err == nil && status.State == link.ServiceStarting {
		sink(report.Event{Kind: report.Progress, Name: name, Message: "waiting for " + a.Name + "'s service to start"})
	}
	if err := guest.AwaitService(ctx); err != nil {
		return nil, masking.Error(err, row.Settings, store.Home.ReadSecret)
	}
	return argv, Checkpoint(ctx, store, row, files.StepLaunch, "", sink)
}

// Interfaces lists the interfaces of a sandbox that run, and those that have ended with nobody watching.
// An ended one is listed only once. The error is link.ErrNoInterfaces for a sandbox that cannot hold any.
func Interfaces(ctx context.Context, store state.Store, name string) (running, ended []link.Interface, err error) {
	guest, _, err := Link(ctx, store, name)
	if err != nil {
		return nil, nil, err
	}
	defer guest.Close()
	all, err := guest.Interfaces(ctx)
	for _, i := range all {
		if i.Ended {
			ended, err = append(ended, i), errors.Join(err, guest.Forget(ctx, i.ID))
		} else {
			running = append(running, i)
		}
	}
	return running, ended, err
}

// ChooseInterface returns the newest interface that no terminal shows, or else the newest. There must be one.
func ChooseInterface(running []link.Interface) link.Interface {
	for _, i := range slices.Backward(running) {
		if !i.Attached {
			return i
		}
	}
	return running[len(running)-1]
}

// Attach shows an interface in a terminal, after starting it if the view has a command. It reconnects when the
// gateway dies, and redraws when the terminal has fallen behind. It undoes the interface's modes however it ends.
func Attach(
	ctx context.Context, store state.Store, name string, view link.View, size func() link.Size,
) (link.Parting, error) {
	view.Viewer = rand.Text()
	if view.ID == "" {
		view.ID = rand.Text()
	}
	var modes screen.Modes
	terminal := view.Output
	view.Output = io.MultiWriter(&modes, terminal)

	guest, _, err := Link(ctx, store, name)
	for err == nil {
		var parting link.Parting
		view.Terminal.Size = size()
		parting, err = guest.Attach(ctx, view)
		fmt.Fprint(terminal, modes.Reset())
		if parting.Reason == link.Exited {
			_ = guest.Forget(ctx, view.ID) // If this fails, the next launch tells of the end again.
		}
		guest.Close()
		if ctx.Err() != nil || !errors.Is(err, link.ErrLost) && parting.Reason != link.FellBehind {
			return parting, err
		}

		if err != nil {
			fmt.Fprint(terminal, "\r\nberth: the connection to the sandbox was lost; reconnecting\r\n")
		}
		view.Start, view.Resume = nil, true
		if guest, err = reconnect(ctx, store, name); hasStopped(err) {
			return link.Parting{Reason: link.Gone}, nil
		}
	}
	return link.Parting{}, err
}

func hasStopped(err error) bool {
	return errors.Is(err, fault.ErrStopped) || errors.Is(err, fault.ErrNoSuchSandbox) ||
		errors.Is(err, fault.ErrDestroying) || errors.Is(err, fault.ErrSandboxGone)
}

// reconnect pauses before each try: a dying gateway may still hold its lock, and nothing tells when it lets go.
func reconnect(ctx context.Context, store state.Store, name string) (*link.Client, error) {
	for deadline := time.Now().Add(reconnectTimeout); ; {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(200 * time.Millisecond):
		}
		guest, _, err := Link(ctx, store, name)
		if err == nil || hasStopped(err) || time.Now().After(deadline) {
			return guest, err
		}
	}
}
