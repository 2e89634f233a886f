package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"berth/onboard/fault"
	"berth/onboard/manage"
	"berth/onboard/remedy"
	"berth/runtime/link"
)

func (a *app) exec() *cobra.Command {
	var noTerminal bool
	cmd := &cobra.Command{
		Use:   "exec NAME -- CMD...",
		Short: "Run a command in the sandbox",
		Long: "Run a command in the sandbox, and exit with its status, or with 125 if Berth itself fails.\n" +
			"The command gets a terminal if stdin, stdout and stderr are all terminals.\n" +
			"As a background job it gets no terminal and no keyboard input.",
		Example:     "  berth exec demo -- ls -l\n  tar -c src | berth exec demo -- tar -x",
		Annotations: map[string]string{passesStatus: ""},
		RunE: func(cmd *cobra.Command, args []string) error {
			name, argv := a.takeName(args)
			if name == "" || len(argv) == 0 || a.name == "" && cmd.ArgsLenAtDash() == 0 {
				return errors.New("give a sandbox's name and a command, as in `berth exec demo -- ls -l`")
			}
			withTerminal := !noTerminal && isTerminal(a.stdin) && isTerminal(a.stdout) && isTerminal(a.stderr)
			return a.runInside(cmd.Context(), name, argv, withTerminal,
				append([]string{"exec", name, "--"}, argv...)...)
		},
	}
	cmd.Flags().BoolVarP(&noTerminal, "no-tty", "T", false, "give the command no terminal")
	hintAtDash(cmd, "a command with flags of its own goes after --, as in `berth exec demo -- ls -l`")
	a.nameFlag(cmd)
	return cmd
}

// runInside joins our streams and signals to a command in the sandbox. An empty argv is a shell.
func (a *app) runInside(ctx context.Context, name string, argv []string, withTerminal bool, again ...string) error {
	// The kernel stops a background job that reads the terminal, so only an interactive shell may try.
	background := len(argv) > 0 && inBackground(a.stdin)
	withTerminal = withTerminal && !background
	store, err := locate()
	if err != nil {
		return err
	}
	guest, _, err := manage.Link(ctx, store, name)
	if err != nil {
		return remedy.Explain(err, name, again...)
	}
	defer guest.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	signal.Ignore(syscall.SIGPIPE) // Being killed by it would leave the terminal in raw mode.
	command := link.Command{
		Argv: argv, Stdin: a.stdin, Stdout: output{a.stdout, cancel}, Stderr: output{a.stderr, cancel},
		Signals: relaySignals(ctx, cancel, withTerminal),
	}
	if background {
		command.Stdin = nil
	}
	restore := func() {}
	if withTerminal {
		command.Stderr = rawLines{command.Stderr}
		if command.Terminal, restore, err = a.takeTerminal(ctx); err != nil {
			return remedy.Explain(err, name, again...)
		}
	}
	status, err := guest.Run(ctx, command)
	restore()
	if err = cmp.Or(context.Cause(ctx), err); err != nil && withTerminal && isTerminal(a.stderr) {
		fmt.Fprintln(a.stderr, plainScreen)
	}
	if errors.Is(context.Cause(ctx), syscall.EPIPE) {
		return exitStatus(128 + syscall.SIGPIPE)
	}
	if interrupted, ok := errors.AsType[fault.Interrupted](err); ok {
		return exitStatus(128 + interrupted.Signal)
	}
	if err != nil {
		return remedy.Explain(err, name, again...)
	}
	return exitStatus(status)
}

// An output cancels the command when a write fails. Otherwise the command would block forever on unread output.
type output struct {
	file *os.File
	end  context.CancelCauseFunc
}

func (o output) Write(p []byte) (int, error) {
	n, err := o.file.Write(p)
	if err != nil {
		o.end(err)
	}
	return n, err
}

// relaySignals forwards the first signal to the command, and cancels at the second. With a terminal,
// Ctrl-C reaches the command as input, so any signal is meant for Berth and cancels at once.
func relaySignals(ctx context.Context, cancel context.CancelCauseFunc, withTerminal bool) <-chan ssh.Signal {
	names := map[os.Signal]ssh.Signal{syscall.SIGINT: ssh.SIGINT, syscall.SIGTERM: ssh.SIGTERM,
		syscall.SIGHUP: ssh.SIGHUP, syscall.SIGQUIT: ssh.SIGQUIT}
	caught, relayed := make(chan os.Signal, 2), make(chan ssh.Signal, 1)
	for s := range names {
		if s != syscall.SIGHUP || !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
	go func() {
		for passed := withTerminal; ; passed = true {
			select {
			case s := <-caught:
				if passed {
					cancel(fault.Interrupted{Signal: s.(syscall.Signal)})
					return
				}
				relayed <- names[s]
			case <-ctx.Done():
				return
			}
		}
	}()
	return relayed
}
