package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard/destroy"
	"berth/onboard/fault"
	"berth/onboard/remedy"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/tui"
)

func (a *app) destroy() *cobra.Command {
	var yes bool
	var q destroy.Request
	cmd := &cobra.Command{
		Use:   "destroy NAME",
		Short: "Delete a sandbox with its files, snapshots and keys",
		Long: "Delete a sandbox with its files, snapshots and keys. Berth asks first, unless you pass --yes.\n" +
			"A sandbox whose clone has work that was never pulled is kept, unless you pass --discard.\n" +
			"Mounted folders are not touched. It is not an error if the sandbox does not exist.",
		Example: "  berth destroy demo\n  berth destroy --all --yes",
		RunE: a.action(func(ctx context.Context, store state.Store, args []string) error {
			names, err := a.nameOrAll(args, store.AllNames)
			if err != nil {
				return err
			}
			again := []string{"destroy", "--all"}
			if !a.all {
				again[1] = names[0]
			}
			q.Wait = time.Duration(a.wait)
			again = append(again, q.Flags()...)
			if !yes {
				if err := a.confirmDestroy(ctx, store, names, q.Discard, again); err != nil {
					return err
				}
			}
			results := forEachName(ctx, names, again, func(name string) report.Result {
				one := q
				one.Name = name
				return destroy.Run(ctx, store, one)
			})
			return a.conclude(results, func(r report.Result) {
				tui.Warnings(a.stderr, r.Warnings...)
				if r.Status == report.StatusDestroyed {
					fmt.Fprintf(a.stdout, "%s is destroyed.\n", r.Name)
				} else {
					fmt.Fprintf(a.stdout, "There is no sandbox %s.\n", r.Name)
				}
			})
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	cmd.Flags().BoolVar(&q.Force, "force", false,
		"delete Berth's record of the sandbox even if its container engine is gone")
	cmd.Flags().BoolVar(&q.Discard, "discard", false, "also delete work in its clone that was never pulled")
	a.lifecycleFlags(cmd)
	return cmd
}

// confirmDestroy asks for confirmation, unless none of the sandboxes exists.
func (a *app) confirmDestroy(
	ctx context.Context, store state.Store, names []string, discard bool, again []string,
) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !store.Exists(ctx, name) })
	if len(names) == 0 {
		return nil
	}
	if isTerminal(a.stdin) {
		if err := a.warnOfLoss(ctx, store, names, discard); err != nil {
			return remedy.Explain(err, a.subject(names), again...)
		}
	}

	err := a.confirm(ctx, fmt.Sprintf("Destroy %s, with workspace, home folder, snapshots and keys?",
		strings.Join(names, ", ")))
	if errors.Is(err, fault.ErrNeedsConsent) {
		again = append(again, "--yes")
	}
	if err != nil {
		return remedy.Explain(err, a.subject(names), again...)
	}
	return nil
}

// warnOfLoss says what work each sandbox would take with it. It returns the refusal if a yes could only lead to that.
func (a *app) warnOfLoss(ctx context.Context, store state.Store, names []string, discard bool) error {
	for _, name := range names {
		loss := destroy.PreviewLoss(ctx, store, name)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case loss == nil:
		case discard:
			fmt.Fprintf(a.stderr, "%s. With --discard, that is lost.\n", tui.Clean(fault.About(name, loss.Error())))
		case loss.Doubt != nil: // The destroy itself looks again, and for longer.
		case a.all:
			fmt.Fprintf(a.stderr, "%s. It will be kept.\n", tui.Clean(fault.About(name, loss.Error())))
		default:
			return loss
		}
	}
	return nil
}

// subject returns the sandbox to name in an error, or "" with --all.
func (a *app) subject(names []string) string {
	if a.all {
		return ""
	}
	return names[0]
}
