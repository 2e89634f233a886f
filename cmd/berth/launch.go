package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"berth/onboard/fault"
	"berth/onboard/manage"
	"berth/onboard/remedy"
	"berth/onboard/state"
	"berth/runtime/link"
	"berth/runtime/screen"
)

// A launchRequest is the command line of `berth launch`.
type launchRequest struct {
	name    string
	args    []string // for the agent
	another bool
}

func (r launchRequest) words() []string {
	words := []string{"launch", r.name}
	if r.another {
		words = append(words, "--new")
	}
	if len(r.args) > 0 {
		words = slices.Concat(words, []string{"--"}, r.args)
	}
	return words
}

func (a *app) launch() *cobra.Command {
	var request launchRequest
	cmd := &cobra.Command{
		Use: "launch [NAME] [-- ARGS...]", Short: "Open the agent's own interface in the sandbox",
		Long: "Open the agent's own interface in the sandbox, and exit with its status.\n" +
			"It keeps running when you close the terminal or press " + screen.DetachKey +
			", and this command comes back to it.\n" +
			"Arguments after -- are passed to the agent when it starts.\n" + nameMayBeLeftOut,
		Example:     "  berth launch work\n  berth launch work -- --continue\n  berth launch work --new",
		Annotations: map[string]string{passesStatus: ""},
		RunE: func(cmd *cobra.Command, args []string) error {
			store, err := locate()
			if err = cmp.Or(refuseEmptyFlags(cmd), err); err != nil {
				return err
			}
			if a.name == "" && (len(args) == 0 || cmd.ArgsLenAtDash() == 0) {
				request.args = args
				request.name, err = nearbyName(store, slices.Delete(request.words(), 1, 2)...)
			} else if request.name, request.args = a.takeName(args); request.name == "" {
				err = errors.New("name a sandbox; `berth list` shows them")
			}
			if err != nil {
				return err
			}
			return a.openInterface(cmd.Context(), store, request)
		},
	}
	cmd.Flags().BoolVar(&request.another, "new", false, "start another interface, beside any that is running")
	cmd.Flags().BoolVar(&a.json, "json", false, "print Berth's own errors as JSON")
	hintAtDash(cmd, "the agent's own flags go after --, as in `berth launch work -- --continue`")
	a.nameFlag(cmd)
	return cmd
}

func (a *app) openInterface(ctx context.Context, store state.Store, r launchRequest) error {
	withTerminal := isTerminal(a.stdin) && isTerminal(a.stdout) && !inBackground(a.stdin)
	preparing, stop := interruptible(ctx)
	view, lasting, err := a.chooseView(preparing, store, r, withTerminal)
	stop()
	if err != nil {
		return remedy.Explain(err, r.name, r.words()...)
	}
	if !lasting {
		return a.runInside(ctx, r.name, view.Start, withTerminal, r.words()...)
	}

	fmt.Fprintf(a.stderr, "berth: press %s to leave the interface running; `berth launch %s` comes back to it\n",
		screen.DetachKey, r.name)
	status, err := a.attach(ctx, store, r.name, view)
	if err != nil {
		return remedy.Explain(err, r.name, "launch", r.name)
	}
	return status
}

// chooseView returns an interface that is running or the command for a new one, and whether it outlives the terminal.
func (a *app) chooseView(
	ctx context.Context, store state.Store, r launchRequest, withTerminal bool,
) (view link.View, lasting bool, err error) {
	var running, ended []link.Interface
	if withTerminal {
		running, ended, err = manage.Interfaces(ctx, store, r.name)
		lasting = err == nil
		if errors.Is(err, link.ErrNoInterfaces) {
			fmt.Fprintf(a.stderr, "berth: an earlier Berth started this sandbox, so the interface ends with this "+
				"terminal; after `berth restart %s` it keeps running\n", r.name)
		} else if err != nil {
			return view, false, err
		}
	}
	for _, i := range ended {
		fmt.Fprintf(a.stderr, "berth: an interface ended with status %d while you were away\n", i.Status)
	}

	switch {
	case len(running) == 0 || r.another:
		view.Start, err = manage.Interface(ctx, store, r.name, a.sink(false))
		view.Start = append(view.Start, r.args...)
	case len(r.args) > 0:
		r.another = true
		err = fault.UsageError{Err: fmt.Errorf("the interface is already running, and takes arguments only when it "+
			"starts; come back to it with `berth launch %s`, or start another with `berth %s`",
			r.name, fault.Quote(r.words()...))}
	default:
		view.ID = manage.ChooseInterface(running).ID
	}
	if err == nil && r.another && len(running) > 0 {
		fmt.Fprintf(a.stderr, "berth: what was already running goes on; `berth status %s` lists it\n", r.name)
	}
	return view, lasting, err
}
