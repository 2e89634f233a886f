package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"berth/onboard/fault"
	"berth/onboard/gateway"
	"berth/onboard/gateway/masking"
	"berth/onboard/messaging"
	"berth/onboard/plan"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime/link"
)

func bridgeOf(name string, bridges []messaging.Status) messaging.Status {
	if i := slices.IndexFunc(bridges, func(s messaging.Status) bool { return s.Name == name }); i >= 0 {
		return bridges[i]
	}
	return messaging.Status{Name: name, State: "down"}
}

// BrokenBridge returns why the first channel that is not connected is not.
func BrokenBridge(channels registry.Channels, bridges []messaging.Status) error {
	for _, c := range channels {
		status := bridgeOf(c.Name, bridges)
		switch {
		case status.Error != nil:
			return status.Error
		case status.State != messaging.Connected:
			return &messaging.Error{
				Channel: c.Name, Fault: messaging.Unavailable,
				Detail: "the connection to the chat service is " + string(status.State),
			}
		}
	}
	return nil
}

// brokenPort is why a sandbox is degraded, if its gateway lacks a port.
func brokenPort(report gateway.Report) error {
	var refusal *fault.PortError
	var all, bad []registry.Port
	for _, p := range report.Ports {
		if all = append(all, p.Port); p.Problem != "" {
			refusal = cmp.Or(refusal, &fault.PortError{
				Port: p.Port, Err: errors.New(p.Problem + "; Berth will forward the port once it is free"),
			})
			bad = append(bad, p.Port)
		}
	}
	if refusal == nil {
		return nil
	}
	refusal.Instead = plan.MovePorts(all, bad, nil)
	return refusal
}

// Inquire puts a question to a running sandbox's guest, for a report. It starts nothing.
func Inquire(
	ctx context.Context, store state.Store, row registry.Row, ask func(context.Context, *link.Client) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, state.GatewayTimeout)
	defer cancel()
	guest, err := store.GatewayOf(row).Link(ctx)
	if err != nil {
		return err
	}
	defer guest.Close()
	return ask(ctx, guest)
}

// ServiceOf asks the guest how the agent's resident service is.
func ServiceOf(ctx context.Context, store state.Store, row registry.Row) (status link.ServiceStatus, err error) {
	if !row.HasSandbox() || plan.IsBasic(row.Sandbox.Receipt.Inputs) {
		return status, nil
	}
	err = Inquire(ctx, store, row, func(ctx context.Context, guest *link.Client) (err error) {
		status, err = guest.Service(ctx)
		return err
	})
	return status, err
}

// BrokenService returns an error if the service keeps failing. A gateway that is down is told of elsewhere.
func BrokenService(ctx context.Context, store state.Store, row registry.Row) error {
	status, _ := ServiceOf(ctx, store, row)
	return masking.Error(status.Err(), row.Settings, store.Home.ReadSecret)
}
