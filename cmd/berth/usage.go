package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard/manage"
	"berth/onboard/remedy"
	"berth/onboard/state"
	"berth/onboard/usage"
	"berth/tui"
)

func (a *app) usage() *cobra.Command {
	var sinceText string
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use: "usage [NAME]", Short: "Show the tokens and money that a sandbox has used, by day and by model",
		Long: "Show the tokens and money that a sandbox has used, by day and by model. Days are in UTC.\n" +
			"Without a name, it shows all sandboxes. This changes nothing, and the sandbox need not run.",
		Example: "  berth usage demo\n  berth usage --since 7d --json",
		RunE: a.action(func(_ context.Context, store state.Store, args []string) error {
			name, err := a.onlyName(args, true)
			if err != nil {
				return err
			}
			since, err := usage.ParseSince(sinceText, time.Now())
			if err != nil {
				return fmt.Errorf("--since %.40q: %w", sinceText, err)
			}

			var used manage.UsageReport
			if name == "" {
				used, err = manage.UsageOfAll(store, since)
			} else {
				used, err = manage.Usage(store, name, since)
			}
			switch {
			case err != nil:
				return a.failUnlessMissing(name, remedy.Explain(err, name, asTyped(cmd, args)...))
			case a.json:
				a.printJSON(used)
			default:
				tui.Usage(a.stdout, a.stderr, used)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&sinceText, "since", "",
		"count whole days from `D` on: how long ago, such as 7d, or a date, or today")
	a.jsonFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}
