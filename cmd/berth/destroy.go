package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard"
	"berth/tui"
)

func (a *app) destroy() *cobra.Command {
	var yes, force bool
	cmd := &cobra.Command{
		Use:   "destroy NAME",
		Short: "Delete a sandbox with its files and keys",
		RunE: a.action(func(ctx context.Context, b onboard.Berth, args []string) error {
			names, err := a.nameOrAll(args, b.Everything)
			if err != nil {
				return err
			}
			if !yes {
				if err := a.confirmDestroy(ctx, b, names); err != nil {
					return err
				}
			}
			var results []onboard.Result
			for _, name := range names {
				if results = append(results, b.Destroy(ctx, name, force, time.Duration(a.wait))); ctx.Err() != nil {
					break
				}
			}
			return a.conclude(results, func(r onboard.Result) {
				if r.Status == onboard.StatusDestroyed {
					fmt.Fprintf(a.stdout, "%s is destroyed.\n", r.Name)
				} else {
					fmt.Fprintf(a.stdout, "There is no sandbox %s.\n", r.Name)
				}
			})
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&force, "force", false, "forget the sandbox even if its engine is gone")
	a.lifecycleFlags(cmd)
	return cmd
}

// confirmDestroy asks only about what there is to lose.
func (a *app) confirmDestroy(ctx context.Context, b onboard.Berth, names []string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !b.Exists(ctx, name) })
	if len(names) == 0 {
		return nil
	}
	again := []string{"destroy", names[0], "--yes"}
	if a.all {
		again[1] = "--all"
	}
	if !isTerminal(a.stdin) {
		return onboard.Explain(onboard.ErrNeedsConsent, "", again...)
	}
	question := fmt.Sprintf("Destroy %s, with workspace, home folder and keys?", strings.Join(names, ", "))
	agreed, err := tui.Confirm(ctx, a.stdin, a.stderr, question)
	if err == nil && !agreed {
		err = onboard.ErrDeclined
	}
	if err != nil {
		return onboard.Explain(err, "", again[:2]...)
	}
	return nil
}
