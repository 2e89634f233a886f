package manage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/gateway/masking"
	"berth/onboard/inspect"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/runtime/link"
)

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

// ServiceLog writes the latest output of the agent's service and of each --service to out, or says why there is none.
// Where there are several, each has a heading.
func ServiceLog(ctx context.Context, store state.Store, name string, out io.Writer) (note string, err error) {
	s, err := store.LoadKnown(name)
	if err != nil {
		return "", err
	}

	agent, down := inspect.ServiceOf(ctx, store, s.Row)
	services, userDown := inspect.UserServices(ctx, store, s.Row, link.ServiceQuery{LogBytes: link.MaxServiceLog})
	if errors.Is(userDown, link.ErrNoUserServices) {
		return fault.OneLine(userDown), nil
	}
	if down := cmp.Or(down, userDown); down != nil {
		return "the service's output is available only while the sandbox runs, and " + fault.OneLine(down), nil
	}
	if agent.State != "" {
		agent.Log = masking.All(s.Row.Settings, nil, store.Home.ReadSecret).Text(agent.Log)
		services = slices.Insert(services, 0, inspect.UserService{Command: "the agent's service", ServiceStatus: agent})
	}
	if len(services) == 0 {
		return "it has no background service", nil
	}

	for _, service := range services {
		text := service.Log
		if len(services) > 1 {
			heading := "==> " + strings.Join(strings.Fields(service.Command), " ") + " <==\n"
			text = strings.TrimSuffix(heading+text, "\n") + "\n"
		}
		if _, err := io.WriteString(out, text); err != nil {
			return "", err
		}
	}
	return "", nil
}
