package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"berth/onboard/replay"
	"berth/onboard/state"
	"berth/tui"
)

func (a *app) replay() *cobra.Command {
	var request replay.Request
	var show bool
	cmd := &cobra.Command{
		Use:   "replay TAPE",
		Short: "Run a recorded turn again, with no provider",
		Long: "Run a turn that `berth ask --record` saved, in a throwaway sandbox. The model's answers come\n" +
			"from the tape. Berth prints `matched` if every tool result and workspace file is the same.\n" +
			"Otherwise it prints the first difference, and exits with 1.",
		Example: "  berth ask demo \"Fix the failing test\" --record fix.tape\n  berth replay fix.tape\n" +
			"  berth replay fix.tape --show",
		RunE: a.action(func(ctx context.Context, store state.Store, args []string) error {
			if len(args) != 1 {
				return errors.New("give the path of one tape")
			}
			if show {
				if request != (replay.Request{}) {
					return errors.New("--show runs nothing, so it takes no --runtime, --image, --timeout or --tool-timeout")
				}
				return a.showTape(ctx, store, args[0])
			}

			request.Tape = args[0]
			result, err := replay.Play(ctx, store, request, tui.Plain(a.stderr))
			switch {
			case err != nil:
				return err
			case a.json:
				a.printJSON(result)
			default:
				tui.Replayed(a.stdout, result)
			}
			if result.Verdict != replay.Matched {
				return exitStatus(1)
			}
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&show, "show", false, "print the tape as a transcript, and run nothing")
	flags.StringVar(&request.Runtime, "runtime", "",
		"run on this `RUNTIME`, "+runtimeKinds().String()+", in place of the recorded one")
	flags.StringVar(&request.Image, "image", "", "run in the image `REF`, in place of the recorded one")
	flags.Var((*duration)(&request.Timeout), "timeout", "time limit for the whole turn, instead of the recorded one")
	flags.Var((*duration)(&request.ToolTimeout), "tool-timeout",
		"time limit between two requests to the model, instead of the recorded one")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) showTape(ctx context.Context, store state.Store, file string) error {
	transcript, err := replay.Show(ctx, store, file)
	switch {
	case err != nil:
		return err
	case a.json:
		a.printJSON(transcript)
	default:
		tui.Transcript(a.stdout, transcript)
	}
	return nil
}
