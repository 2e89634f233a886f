package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"berth/onboard/oneshot"
	"berth/onboard/option"
	"berth/onboard/state"
	"berth/onboard/throwaway"
	"berth/tui"
)

func (a *app) runCommand() *cobra.Command {
	request := oneshot.Request{Options: option.Options{}}
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD...",
		Short: "Run one command in a throwaway sandbox",
		Long: "Run one command in a throwaway sandbox, which sees only a copy of a folder or of a snapshot.\n" +
			"It has no network, a cleared environment, a memory cap (default 2 GiB beside the copy) and a " +
			"deadline.\n\n" +
			"Berth exits with the command's status, or with 124 if it timed out, 137 if it ran out of memory,\n" +
			"and 125 if Berth itself failed.\n" +
			"A command can return these statuses too; use `verdict` in --json to tell them apart.",
		Example: "  berth run --copy . -- make test\n  berth run --snapshot demo:before --route demo --json " +
			"-- ./grade.sh",
		Annotations: map[string]string{passesStatus: ""},
	}
	cmd.RunE = a.action(func(ctx context.Context, store state.Store, args []string) error {
		if namesSandbox := cmd.ArgsLenAtDash() < 0 && len(args) > 1 && args[1] == "--"; len(args) == 0 || namesSandbox {
			return errors.New("give a command, and before it only flags, as in `berth run --copy . -- make test`")
		}

		request.Argv = args
		return a.runOneshot(ctx, store, request)
	})
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false) // what follows the command's name is the command's
	flags.StringVar(&request.Copy, "copy", "", "start from a copy of `DIR`")
	flags.StringVar(&request.Route, "route", "", "let it use the model of the sandbox `NAME`, without seeing the key")
	flags.StringVar(&request.Timeout, "timeout", "",
		fmt.Sprintf("end the command and all that it started after `D` (default %s)", throwaway.DefaultRunTimeout))
	a.jsonFlag(cmd)
	_ = cmd.MarkFlagDirname("copy")
	taken, refused := option.ForRun()
	for _, flag := range taken {
		optionFlag(cmd, request.Options, flag)
	}
	for _, flag := range refused {
		flags.VarPF(optionValue{request.Options, flag}, flag.Name, "", "").Hidden = true
	}
	return cmd
}

// runOneshot connects the standard streams to a throwaway sandbox, and returns the exit status of its verdict.
func (a *app) runOneshot(ctx context.Context, store state.Store, request oneshot.Request) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	signal.Ignore(syscall.SIGPIPE) // Survive a closed pipe, so that the sandbox is still removed.
	request.Stdout, request.Stderr, request.Keep = output{a.stdout, cancel}, output{a.stderr, cancel}, a.json
	if !inBackground(a.stdin) {
		request.Stdin = a.stdin
	}
	result := oneshot.Run(ctx, store, request, tui.Plain(a.stderr))
	if errors.Is(context.Cause(ctx), syscall.EPIPE) {
		return exitStatus(128 + syscall.SIGPIPE)
	}
	if a.json {
		a.printJSON(result)
	}
	tui.RunVerdict(a.stderr, result)
	return exitStatus(result.ExitCode)
}
