package manage

import (
	"context"
	"time"

	"berth/onboard/agent"
	"berth/onboard/files"
	"berth/onboard/option"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/onboard/usage"
	"berth/registry"
)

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
