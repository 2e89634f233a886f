package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard/remedy"
	"berth/onboard/repo"
	"berth/onboard/state"
	"berth/tui"
)

func (a *app) push() *cobra.Command {
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use: "push [NAME]", Short: "Send your branches into the sandbox's clone",
		Long: "Send the branches of your repository into the sandbox's clone, as host/BRANCH, " +
			"for the agent to merge.\n" +
			"No file or branch of the agent's changes, and your uncommitted work stays out.\n" + nameMayBeLeftOut,
		Example: "  berth push fix\n  berth push && berth ask fix \"Rebase on host/main\"",
		RunE: a.action(func(ctx context.Context, store state.Store, args []string) error {
			name, err := a.nameOrNearby(cmd, store, args)
			if err != nil {
				return err
			}

			pushed, err := repo.Push(ctx, store, a.reviewRequest(name))
			switch {
			case err != nil:
				return remedy.Explain(err, name, remedy.WithWait(time.Duration(a.wait), "push", name)...)
			case a.json:
				a.printJSON(pushed)
			default:
				tui.Pushed(a.stdout, a.stderr, pushed)
			}
			return nil
		}),
	}
	a.jsonFlag(cmd)
	a.waitFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}
