package manage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"berth/onboard/fault"
	"berth/onboard/gateway/logfile"
	"berth/onboard/gateway/masking"
	"berth/onboard/inspect"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime/link"
)

// Logs writes a sandbox's gateway log to out, and with follow goes on until ctx ends.
func Logs(ctx context.Context, store state.Store, name string, out io.Writer, follow bool) error {
	// Damaged state is when a log is wanted most.
	if _, err := store.LoadKnown(name); registry.CheckName(name) != nil || errors.Is(err, fault.ErrNoSuchSandbox) {
		return err
	}
	return logfile.Copy(ctx, out, store.Home.Log(name), follow)
}

// Activity returns the end of a sandbox's gateway log, oldest line first. It changes and starts nothing.
func Activity(store state.Store, name string) ([]logfile.Entry, error) {
	if err := registry.CheckName(name); err != nil {
		return nil, err
	}
	return logfile.Recent(store.Home.Log(name))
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
