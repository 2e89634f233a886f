package main

import (
	"context"

	"github.com/spf13/cobra"

	"berth/onboard/inspect"
	"berth/onboard/remedy"
	"berth/onboard/state"
	"berth/registry"
	"berth/tui"
)

func (a *app) status() *cobra.Command {
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use: "status [NAME]", Short: "Show a sandbox's status and settings",
		Long: "Show a sandbox's status and settings. This changes nothing, and exits 0 even if it is broken.\n" +
			"In a script, read `status` from the output of --json.\n" + nameMayBeLeftOut,
		Example: "  berth status demo\n  berth status demo --json",
		RunE: a.action(func(ctx context.Context, store state.Store, args []string) error {
			name, err := a.nameOrNearby(cmd, store, args)
			if err != nil {
				return err
			}
			if err := registry.CheckName(name); err != nil {
				return remedy.Explain(err, name, "status")
			}
			if result := inspect.StatusByName(ctx, store, name); a.json {
				a.printJSON(result)
			} else {
				tui.Status(a.stdout, result)
			}
			return nil
		}),
	}
	a.jsonFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}
