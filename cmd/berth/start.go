package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard"
	"berth/tui"
)

func (a *app) start() *cobra.Command {
	progress := tui.Plain(a.stderr)
	return a.lifecycle("start NAME", "Start a stopped sandbox", onboard.Berth.Names, "%s is ready.\n",
		func(ctx context.Context, b onboard.Berth, name string) onboard.Result {
			return b.Start(ctx, name, time.Duration(a.wait), func(e onboard.Event) {
				if e.Action != onboard.Skip {
					progress(e)
				}
			})
		})
}

// lifecycle is a command that does one thing to a name, or to all. One failure does not stop the others.
func (a *app) lifecycle(use, short string, all func(onboard.Berth) ([]string, error), done string,
	each func(context.Context, onboard.Berth, string) onboard.Result,
) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short,
		RunE: a.action(func(ctx context.Context, b onboard.Berth, args []string) error {
			names, err := a.nameOrAll(args, func() ([]string, error) { return all(b) })
			if err != nil {
				return err
			}
			var results []onboard.Result
			for _, name := range names {
				if results = append(results, each(ctx, b, name)); ctx.Err() != nil {
					break
				}
			}
			return a.conclude(results, func(r onboard.Result) { fmt.Fprintf(a.stdout, done, r.Name) })
		}),
	}
	a.lifecycleFlags(cmd)
	return cmd
}

func (a *app) lifecycleFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.all, "all", false, "every sandbox")
	a.jsonFlag(cmd)
	a.waitFlag(cmd)
	a.nameFlag(cmd)
}
