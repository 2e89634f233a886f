package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard"
	"berth/onboard/keepalive"
	"berth/onboard/option"
	"berth/onboard/remedy"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/onboard/wizard"
	"berth/tui"
)

func (a *app) onboard() *cobra.Command {
	request := option.Request{Options: option.Options{}}
	var events, nonInteractive bool
	cmd := &cobra.Command{
		Use:   "onboard [NAME]",
		Short: "Create a sandbox, finish or repair its setup, or change its settings",
		Long: "Create a sandbox, finish or repair its setup, or change its settings.\n\n" +
			"On a terminal, Berth asks for whatever the flags leave open.\n" +
			"Settings are saved with the sandbox, so you give them only once.\n" +
			"A flag overrides the saved setting, and the value `none` resets it to its default.\n" +
			"A repeatable flag replaces the whole saved list.",
		Example: "  berth onboard\n" +
			"  berth onboard fix --repo . --agent claude-code --provider anthropic --model claude-sonnet-5\n" +
			"  berth onboard demo --provider echo\n" +
			"  berth onboard local --provider ollama --model qwen3 --allow npm\n" +
			"  berth onboard demo --resume",
		RunE: a.action(func(ctx context.Context, store state.Store, args []string) (err error) {
			if request.Name, err = a.onlyName(args, true); err != nil {
				return err
			}
			request.Wait = time.Duration(a.wait)
			if !nonInteractive && !a.json && !events && !request.DryRun && a.isInteractive() {
				return a.wizard(ctx, wizard.NewInterview(store, request))
			}
			result := onboard.Onboard(ctx, store, request, nil, a.sink(events))
			return a.conclude([]report.Result{result}, func(r report.Result) {
				if !events {
					tui.Ready(a.stdout, r)
				}
			})
		}),
	}
	cmd.SetUsageFunc(printOnboardUsage)
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&request.Resume, "resume", false,
		"continue where setup stopped; NAME is optional if only one sandbox fits")
	flags.BoolVar(&request.Fresh, "fresh", false,
		"discard the unfinished setup, and start from the last working settings")
	flags.VarPF(recreateValue{&request.Recreate}, "recreate-sandbox", "",
		"replace the sandbox and keep its files; with =if-changed, only if a change needs it").
		NoOptDefVal = string(option.RecreateAlways)
	flags.BoolVar(&request.DryRun, "dry-run", false, "show what would be done, and change nothing")
	flags.BoolVar(&nonInteractive, "non-interactive", false, "never prompt")
	flags.StringVar(&request.Config, "config", "", "take all settings from a YAML or JSON `FILE`; a flag overrides it")
	flags.BoolVar(&events, "events", false, "print a JSON line for each event (to stderr, with --json)")
	a.jsonFlag(cmd)
	a.waitFlag(cmd)
	a.nameFlag(cmd)
	for _, flag := range option.All() {
		optionFlag(cmd, request.Options, flag)
	}
	return cmd
}

func (a *app) wizard(ctx context.Context, iv *wizard.Interview) error {
	defer iv.Close()
	iv.Dir, _ = os.Getwd() // In a folder that is gone, no repository is offered.
	result := tui.Wizard(ctx, iv, tui.Terminal{In: a.stdin, Out: a.stderr, Getenv: os.Getenv})
	return a.conclude([]report.Result{result}, func(r report.Result) {
		tui.Ready(a.stdout, r)
		commands := [][]string{iv.Command()}
		if iv.WantsAutostart() {
			commands = append(commands, a.enableAutostart(ctx, iv.Store))
		}
		tui.Equivalent(a.stdout, iv.Variables(), commands...)
	})
}

// enableAutostart enables the service and returns the equivalent command line.
// It only prints a failure, because the sandbox is ready either way.
func (a *app) enableAutostart(ctx context.Context, store state.Store) []string {
	fmt.Fprintln(a.stdout)
	if status, err := keepalive.ServiceFor(store).Enable(ctx); err != nil {
		tui.Failure(a.stderr, remedy.Explain(err, "", "autostart", "enable"))
	} else {
		tui.Autostart(a.stdout, status)
	}
	return []string{"berth", "autostart", "enable"}
}

// sink keeps stdout to one object when --json is given.
func (a *app) sink(events bool) report.Sink {
	switch {
	case events && a.json:
		return func(e report.Event) { writeJSON(a.stderr, e, "") }
	case events:
		return func(e report.Event) { writeJSON(a.stdout, e, "") }
	}
	return tui.Plain(a.stderr)
}

type recreateValue struct{ mode *option.RecreateMode }

func (recreateValue) Type() string     { return "" }
func (v recreateValue) String() string { return string(*v.mode) }

func (v recreateValue) Set(text string) error {
	mode := option.RecreateMode(text)
	switch mode {
	case option.RecreateAlways, option.RecreateIfChanged:
		*v.mode = mode
	case "true":
		*v.mode = option.RecreateAlways
	case "false":
		*v.mode = option.RecreateNever
	default:
		return errors.New("it takes no value, or =if-changed")
	}
	return nil
}
