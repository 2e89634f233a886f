package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard"
	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/remedy"
	"berth/onboard/state"
	"berth/tui"
)

func (a *app) undo() *cobra.Command {
	var q files.UndoRequest
	var yes bool
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use: "undo [NAME]", Short: "Go back to before the latest turn or launch",
		Long: "Take the files and the conversation back to before the latest turn or launch, in a sandbox that has a\n" +
			"repository. Run it again to go further back. What runs in the sandbox is ended.\n" + nameMayBeLeftOut,
		Example: "  berth undo fix\n  berth undo fix --redo",
		RunE: a.action(func(ctx context.Context, store state.Store, args []string) (err error) {
			if q.Redo && q.Further {
				return errors.New("give --redo or --further, not both")
			}
			if q.Name, err = a.nameOrNearby(cmd, store, args); err != nil {
				return err
			}
			q.Wait = time.Duration(a.wait)

			if !yes {
				q.Agreed, err = a.confirmUndo(ctx, store, q)
			}
			if err == nil {
				err = onboard.Undo(ctx, store, q, a.printUndo)
			}
			if err != nil {
				return remedy.Explain(err, q.Name, undoAgain(q, yes || errors.Is(err, fault.ErrNeedsConsent))...)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	cmd.Flags().BoolVar(&q.Redo, "redo", false, "bring back what the latest undo took away")
	cmd.Flags().BoolVar(&q.Further, "further", false, "also take back turns before which no checkpoint could be taken")
	a.jsonFlag(cmd)
	a.waitFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}

// confirmUndo returns the step that the user has agreed to undo or redo.
func (a *app) confirmUndo(ctx context.Context, store state.Store, q files.UndoRequest) (files.Step, error) {
	step, resumed, err := files.NextUndo(store, q)
	if err != nil || resumed { // The user agreed to that one already.
		return step, err
	}
	err = a.confirm(ctx, tui.UndoQuestion(q, step))
	if errors.Is(err, fault.ErrNeedsConsent) {
		err = fmt.Errorf("next is %s; %w", step, err)
	}
	return step, err
}

func (a *app) printUndo(result files.UndoResult) {
	if a.json {
		a.printJSON(result)
	} else {
		tui.Undone(a.stdout, a.stderr, result)
	}
}

// undoAgain rebuilds the command line for a remedy.
func undoAgain(q files.UndoRequest, yes bool) []string {
	again := fault.NewCommandLine("undo", q.Name).WithIf(q.Redo, "--redo").WithIf(q.Further, "--further")
	return remedy.WithWait(q.Wait, again.WithIf(yes, "--yes").Args()...)
}
