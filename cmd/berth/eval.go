package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"berth/onboard/eval"
	"berth/onboard/eval/summary"
	"berth/onboard/state"
	"berth/tui"
)

func (a *app) eval() *cobra.Command {
	var request eval.Request
	cmd := &cobra.Command{
		Use:   "eval TASKS --arm FILE... --out DIR",
		Short: "Compare agents or models on tasks",
		Long: "Run each arm on each task in a fresh sandbox, and grade the work with the task's tests.\n" +
			"TASKS is a task's folder, laid out as Harbor's are, or a folder of them.\n\n" +
			"The same command goes on where it stopped, and may add tasks, arms or trials.\n" +
			"Berth exits with 0 whatever the verdicts, and with 5 if an outage or a budget has paused the eval.",
		Example: "  berth eval tasks --arm oracle --arm nop --out check\n" +
			"  berth eval tasks --arm small.yaml --arm large.yaml --trials 5 --out results",
	}
	cmd.RunE = a.action(func(ctx context.Context, store state.Store, args []string) error {
		switch {
		case len(args) > 1:
			return errors.New("give one folder of tasks, and --arm before each arm")
		case len(args) == 0 || args[0] == "":
			return errors.New("give the folder of a task, or a folder of tasks")
		}
		request.Tasks = args[0]
		return a.runEval(ctx, store, request)
	})
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&request.Arms, "arm", nil,
		"a config `FILE` to compare, or oracle (runs the solution) or nop (does nothing); repeatable")
	flags.StringVar(&request.Out, "out", "", "keep the results in `DIR`")
	flags.IntVar(&request.Trials, "trials", 1, "run each arm `N` times on each task")
	flags.IntVar(&request.Parallel, "parallel", eval.DefaultParallel, "run `N` trials at a time")
	flags.StringVar(&request.Judge, "judge", "", "let graders use the model of the sandbox `NAME`")
	flags.BoolVar(&request.TrustImages, "trust-images", false, "let a cluster run the images that tasks name")
	a.jsonFlag(cmd)
	_ = cmd.MarkFlagDirname("out")
	return cmd
}

func (a *app) runEval(ctx context.Context, store state.Store, request eval.Request) error {
	trials, err := wire(store.Home.Trials())
	if err != nil {
		return err
	}
	var result eval.Result
	run := func(sink summary.Sink) { result = eval.Run(ctx, store, trials, request, sink) }
	if !a.json && a.isInteractive() {
		tui.Terminal{In: a.stdin, Out: a.stderr, Getenv: os.Getenv}.WatchEval(ctx, run)
	} else {
		run(tui.PlainEval(a.stderr))
	}

	switch {
	case a.json:
		a.printJSON(result)
	case result.Summary != nil:
		tui.Eval(a.stdout, *result.Summary)
		tui.EvalPage(a.stdout, result.Page)
	}
	if result.Error != nil {
		tui.Failure(a.stderr, result.Error)
		return exitStatus(result.Error.Exit)
	}
	return nil
}
