package onboard

import (
	"context"
	"time"

	"berth/onboard/devcontainer"
	"berth/onboard/gateway/masking"
	"berth/onboard/report"
	"berth/registry"
)

// stageTimeout is the least time that one stage of a dev container's commands gets.
const stageTimeout = 30 * time.Minute

// runPostCreate runs a dev container's commands in the published sandbox, and commits each receipt as it comes.
// A command that a kill has cut short has none, and so runs again.
func (r *run) runPostCreate(ctx context.Context, stages [][]registry.Command) error {
	guest, err := r.GatewayOf(r.Row).Link(ctx)
	if err != nil {
		return err
	}
	defer guest.Close()

	runner := devcontainer.Runner{
		Guest: guest, Folder: r.plan.Settings.DevContainer.Folder,
		Mask:     masking.All(r.plan.Settings, r.plan.Channels, r.keyring.Read).Text,
		Finished: func(c registry.Command) error { return r.commit(ctx, r.Row.FinishCommand(r.Session.Owner(), c)) },
	}
	limit := max(stageTimeout, time.Duration(r.plan.Settings.TurnTimeout))
	for _, stage := range stages {
		for _, command := range stage {
			r.events.Emit(report.Event{Kind: report.Progress, Message: "running the dev container's " + command.Name})
		}
		err := r.events.WaitFor(ctx, "the dev container's commands", limit.String(), func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			return runner.RunStage(ctx, stage)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
