package manage

import (
	"context"
	"errors"
	"io"
	"time"

	"berth/onboard/agent"
	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/gateway"
	"berth/onboard/gateway/logfile"
	"berth/onboard/inspect"
	"berth/onboard/option"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/onboard/usage"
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
	s, err := store.LoadKnown(name)
	switch {
	case err != nil:
		return s.Row, err
	case s.Destroying():
		return s.Row, fault.ErrDestroying
	case !s.Row.HasSandbox():
		return s.Row, fault.ErrUnfinished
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

// An Answer is a turn's reply, and what the model requests that began during the turn have used.
type Answer struct {
	Reply string        `json:"reply"`
	Usage usage.Figures `json:"usage"`
}

// Ask runs one turn of a sandbox's agent, and returns its reply.
func Ask(ctx context.Context, store state.Store, name string, turn agent.Turn, sink report.Sink) (Answer, error) {
	if err := option.CheckTurn(turn); err != nil {
		return Answer{}, err
	}
	guest, row, err := Link(ctx, store, name)
	if err != nil {
		return Answer{}, err
	}
	defer guest.Close()
	a, err := state.AgentOf(row)
	if err != nil {
		return Answer{}, err
	}
	if err := Checkpoint(ctx, store, row, files.StepAsk, turn.Prompt, sink); err != nil {
		return Answer{}, err
	}
	reply, traffic, err := store.GatewayOf(row).Ask(ctx, a, guest, store.SettingsInForce(row), turn)
	return Answer{reply, traffic.Used.Figures()}, err
}

// Checkpoint lets `berth undo` come back to the files as they are now, if the sandbox has a repository. Call it just
// before a turn or a launch, without the name's lock. If it could only warn, the step may go ahead.
func Checkpoint(
	ctx context.Context, store state.Store, row registry.Row, kind files.StepKind, prompt string, sink report.Sink,
) error {
	warning, err := files.Checkpoint(ctx, store, row, kind, prompt)
	if warning != "" {
		sink(report.Event{Time: time.Now(), Kind: report.Warning, Name: row.Name, Message: warning})
	}
	return err
}

// Logs writes a sandbox's gateway log to out, and with follow goes on until ctx ends.
func Logs(ctx context.Context, store state.Store, name string, out io.Writer, follow bool) error {
	// Damaged state is when a log is wanted most.
	if _, err := store.LoadKnown(name); registry.CheckName(name) != nil || errors.Is(err, fault.ErrNoSuchSandbox) {
		return err
	}
	return logfile.Copy(ctx, out, store.Home.Log(name), follow)
}
