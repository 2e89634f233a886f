package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"berth/onboard/manage"
	"berth/onboard/remedy"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/tui"
)

func (a *app) pair() *cobra.Command {
	var revoke string
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use: "pair NAME", Short: "Make a code that lets someone talk to the agent in a chat",
		Long: "Make a code that lets someone talk to the agent in a chat. They send it to the bot.\n" +
			"The code works once, and is printed with the time when it expires.",
		Example: "  berth onboard demo --channel telegram\n  berth pair demo",
		RunE: a.action(func(ctx context.Context, store state.Store, args []string) error {
			name, err := a.onlyName(args, false)
			if err != nil {
				return err
			}
			var pairing *report.Pairing
			if revoke != "" {
				err = manage.Unpair(ctx, store, name, revoke)
			} else {
				pairing, err = manage.Pair(ctx, store, name)
			}
			switch {
			case err != nil:
				return remedy.Explain(err, name, asTyped(cmd, args)...)
			case a.json:
				a.printJSON(pairJSON{name, pairing, revoke})
			case pairing != nil:
				tui.Pairing(a.stdout, pairing)
			default:
				fmt.Fprintf(a.stdout, "%s is no longer paired with %s.\n", tui.Clean(revoke), name)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&revoke, "revoke", "", "unpair the user with this `ID` instead of making a code")
	a.jsonFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}

// pairJSON is what `pair` prints with --json.
type pairJSON struct {
	Name string `json:"name"`
	*report.Pairing
	Revoked string `json:"revoked,omitempty"`
}
