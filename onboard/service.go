package onboard

import (
	"context"
	"errors"
	"io"

	"berth/onboard/agent"
	"berth/registry"
	"berth/runtime/link"
)

var errNoInterface = errors.New("its agent has no interface of its own")

func agentOf(row registry.Row) (agent.Agent, error) {
	return agent.Of(row.Sandbox.Receipt.Inputs, row.Settings)
}

// Interface returns the command for the agent's own interface, once the agent can work.
func (b Berth) Interface(ctx context.Context, name string, sink Sink) ([]string, error) {
	guest, row, err := b.Link(ctx, name)
	if err != nil {
		return nil, err
	}
	defer guest.Close()
	a, err := agentOf(row)
	if err != nil {
		return nil, err
	}
	argv := a.Launch(row.Settings)
	if len(argv) == 0 {
		return nil, errNoInterface
	}
	if status, err := guest.Service(ctx); err == nil && status.State == link.ServiceStarting {
		sink(Event{Kind: Progress, Name: name, Message: "waiting for " + a.Name + "'s service to start"})
	}
	return argv, guest.AwaitService(ctx)
}

// serviceOf asks a running sandbox about its resident service. It starts nothing.
func (b Berth) serviceOf(ctx context.Context, row registry.Row) (link.ServiceStatus, error) {
	if !row.HasSandbox() || isBasic(row.Sandbox.Receipt.Inputs) {
		return link.ServiceStatus{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, gatewayPatience)
	defer cancel()
	guest, err := b.gatewayOf(row).Link(ctx)
	if err != nil {
		return link.ServiceStatus{}, err
	}
	defer guest.Close()
	return guest.Service(ctx)
}

// brokenService returns an error if the service keeps failing. A gateway that is down is told of elsewhere.
func (b Berth) brokenService(ctx context.Context, row registry.Row) error {
	status, _ := b.serviceOf(ctx, row)
	return status.Err()
}

// ServiceLog writes the latest output of the agent's resident service to out.
func (b Berth) ServiceLog(ctx context.Context, name string, out io.Writer) error {
	s, err := b.loadKnown(name)
	if err != nil {
		return err
	}
	status, err := b.serviceOf(ctx, s.row)
	if err == nil && status.State == "" {
		return UsageError{errors.New("its agent has no resident service")}
	}
	_, writeErr := io.WriteString(out, status.Log)
	return first(err, writeErr)
}
