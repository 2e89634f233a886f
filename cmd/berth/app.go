package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"berth/journal/home"
	"berth/onboard/fault"
	"berth/onboard/option"
	"berth/onboard/prose"
	"berth/onboard/remedy"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
	"berth/tui"
)

// app is what the commands share: the streams, and the flags that several have.
type app struct {
	stdin, stdout, stderr *os.File

	json bool
	name string
	all  bool
	wait duration
}

func newApp() *app { return &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr} }

// wire returns the store for a state folder, connected to the runtimes that this build supports.
func wire(h home.Home) (state.Store, error) {
	self, err := os.Executable()
	return state.Store{
		Home: h, Self: self, Version: version(), Getenv: os.Getenv,
		Runtimes: runtimeKinds(),
		Driver:   func(at registry.Place) (runtime.Driver, error) { return openDriver(h, at, self) },
	}, err
}

// locate returns the store for the state folder that the environment selects.
func locate() (state.Store, error) {
	h, err := home.Locate(os.Getenv)
	if err != nil {
		return state.Store{}, err
	}
	return wire(h)
}

// action adapts a command's work to cobra, with a context that a signal ends.
func (a *app) action(
	work func(ctx context.Context, store state.Store, args []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		store, err := locate()
		if err != nil {
			return err
		}
		delayFirstCollection()
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		return work(ctx, store, args)
	}
}

// interruptible returns a context that the first signal cancels. A second signal kills the process,
// which is safe because all work can be resumed.
func interruptible(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if s != syscall.SIGHUP || !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		select {
		case s := <-signals:
			cancel(fault.Interrupted{Signal: s.(syscall.Signal)})
		case <-ctx.Done():
		}
		signal.Stop(signals)
	}()
	return ctx, func() { cancel(nil) }
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// confirm returns an error unless a person says yes.
func (a *app) confirm(ctx context.Context, question string) error {
	if !isTerminal(a.stdin) {
		return fault.ErrNeedsConsent
	}
	agreed, err := tui.Confirm(ctx, a.stdin, a.stderr, question)
	if err == nil && !agreed {
		return fault.ErrDeclined
	}
	return err
}

func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "print one JSON object, on failure too")
}

func (a *app) waitFlag(cmd *cobra.Command) {
	cmd.Flags().Var(&a.wait, "wait", "wait this long if another Berth command is working on the sandbox")
}

// nameFlag lets the name be given as --name, and completes it in either place.
func (a *app) nameFlag(cmd *cobra.Command) {
	names := func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if store, err := locate(); err == nil && len(args) == 0 {
			names, _ = store.Names()
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.Flags().StringVar(&a.name, "name", "", "the sandbox's `NAME`, in place of the argument")
	cmd.ValidArgsFunction = names
	_ = cmd.RegisterFlagCompletionFunc("name", names)
}

// takeName returns the name, which may be empty, and the arguments after it.
func (a *app) takeName(args []string) (string, []string) {
	if a.name != "" || len(args) == 0 {
		return a.name, args
	}
	return args[0], args[1:]
}

// onlyName is for commands that take a name and nothing else.
func (a *app) onlyName(args []string, optional bool) (string, error) {
	name, rest := a.takeName(args)
	switch {
	case len(rest) == 1 && rest[0] == name && a.name != "":
	case len(rest) > 0:
		return "", fmt.Errorf("expected one name, and got %d", len(rest)+1)
	case name == "" && !optional:
		return "", errors.New("name a sandbox; `berth list` shows them")
	}
	return name, nil
}

// nameOrAll returns the name on the command line or, with --all, the names that the function all returns.
func (a *app) nameOrAll(args []string, all func() ([]string, error)) ([]string, error) {
	name, err := a.onlyName(args, a.all)
	switch {
	case err != nil || !a.all:
		return []string{name}, err
	case name != "":
		return nil, errors.New("give a name or --all, not both")
	}
	names, err := all()
	if err != nil {
		return nil, remedy.Explain(err, "", "list")
	}
	return names, nil
}

type duration time.Duration

func (d *duration) Type() string { return "D" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	parsed, err := option.ParseDuration(text)
	*d = duration(parsed)
	return err
}

func (a *app) printJSON(value any) { writeJSON(a.stdout, value, "  ") }

// writeJSON escapes the control characters that JSON allows in a string, since a terminal obeys them too.
func writeJSON(w io.Writer, value any, indent string) {
	var encoded strings.Builder
	enc := json.NewEncoder(&encoded)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", indent)
	_ = enc.Encode(value)
	_, _ = io.WriteString(w, prose.Escape(encoded.String()))
}

type sandboxList struct {
	Sandboxes []report.Result `json:"sandboxes"`
}

// conclude prints the results of a command that changes sandboxes, and returns the first failure's exit status.
func (a *app) conclude(results []report.Result, show func(report.Result)) error {
	var status error
	for _, result := range results {
		failure := result.Error
		switch {
		case failure != nil && failure.Exit == 0: // The command did its work, and the sandbox is still not ready.
			if !a.json {
				show(result)
			}
			tui.Failure(a.stderr, failure)
		case failure != nil:
			if tui.Failure(a.stderr, failure); status == nil {
				status = exitStatus(failure.Exit)
			}
		case !a.json:
			show(result)
		}
	}
	switch {
	case a.json && a.all:
		a.printJSON(sandboxList{append([]report.Result{}, results...)})
	case a.json:
		a.printJSON(results[0])
	case len(results) == 0:
		fmt.Fprintln(a.stdout, "There are no sandboxes.")
	}
	return status
}
