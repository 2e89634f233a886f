package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"berth/journal/home"
	"berth/onboard/fault"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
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
		if err := refuseEmptyFlags(cmd); err != nil {
			return err
		}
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
