package inspect

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"berth/onboard/gateway/masking"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime/link"
)

// errorLogBytes is enough of a service's output to mask a secret in it, and then to quote its end.
const errorLogBytes = 32 << 10

// A UserService is one --service, and the guest's account of it with secrets masked.
type UserService struct {
	Command string
	link.ServiceStatus
}

// UserServices asks the guest the same query about each --service. It starts no sandbox.
func UserServices(
	ctx context.Context, store state.Store, row registry.Row, query link.ServiceQuery,
) (services []UserService, err error) {
	if !row.HasSandbox() || len(row.Settings.Services) == 0 {
		return nil, nil
	}
	if !query.Settle { // a report does not wait for long
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, state.GatewayTimeout)
		defer cancel()
	}
	guest, err := store.GatewayOf(row).Link(ctx)
	if err != nil {
		return nil, err
	}
	defer guest.Close()

	masker := masking.All(row.Settings, nil, store.Home.ReadSecret)
	query.LogBytes = cmp.Or(query.LogBytes, errorLogBytes)
	for _, query.Command = range row.Settings.Services {
		status, err := guest.UserService(ctx, query)
		if errors.Is(err, link.ErrNoUserServices) {
			return nil, &link.UserServiceError{Command: query.Command, Cause: err}
		} else if err != nil {
			return nil, err
		}
		status.Log = masker.Text(status.Log)
		services = append(services, UserService{query.Command, status})
	}
	return services, nil
}

// FirstFailing returns an error that quotes the output of the first service that keeps ending, if one does.
func FirstFailing(services []UserService) error {
	for _, s := range services {
		if s.State == link.ServiceFailing {
			return &link.UserServiceError{Command: s.Command, Cause: errors.New(lastAttempt(s.LastOutput()))}
		}
	}
	return nil
}

// lastAttempt leaves out the earlier starts of a service, which mostly say the same. The guest ends each with a note.
func lastAttempt(output string) string {
	const note = "berth: the service "
	last := max(0, strings.LastIndex(output, note))
	if previous := strings.LastIndex(output[:last], note); previous >= 0 {
		_, output, _ = strings.Cut(output[previous:], "\n")
	}
	return strings.Replace(output, note, "it ", 1)
}

// stoppedServices describes the services of a sandbox that has not been asked about them.
func stoppedServices(settings registry.Settings) (results []report.ServiceResult) {
	for _, command := range settings.Services {
		results = append(results, report.ServiceResult{Command: command, State: report.ServiceStopped})
	}
	return results
}

// ObserveServices describes each --service, and returns an error if one does not stay up. A gateway that is down is
// told of elsewhere.
func ObserveServices(ctx context.Context, store state.Store, row registry.Row) ([]report.ServiceResult, error) {
	results := stoppedServices(row.Settings)
	services, err := UserServices(ctx, store, row, link.ServiceQuery{})
	if errors.Is(err, link.ErrServiceFailing) {
		return results, err
	}

	for i, s := range services {
		switch s.State { // any other is not the guest's to make up
		case link.ServiceStarting, link.ServiceReady, link.ServiceFailing:
			results[i].State, results[i].Restarts = s.State, s.Restarts
		}
	}
	return results, FirstFailing(services)
}
