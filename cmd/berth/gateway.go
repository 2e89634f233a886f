package main

import (
	"context"

	"github.com/spf13/cobra"

	"berth/journal/home"
	"berth/onboard/files"
	"berth/onboard/gateway"
	"berth/onboard/state"
	"berth/runtime"
)

func (a *app) gateway() *cobra.Command {
	return &cobra.Command{
		Use: "gateway HOME NAME ID", Short: "Run a sandbox's gateway", Hidden: true, Args: cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			store, err := wire(home.At(args[0]))
			if err == nil {
				ref := runtime.Ref{Name: args[1], ID: args[2]}
				err = gateway.Main(ctx, store.Home, ref, store.Driver, chatCheckpoint(store, ref.Name))
			}
			return a.failPlainly(err)
		},
	}
}

// chatCheckpoint gives the gateway the use of package files, which it cannot import.
func chatCheckpoint(store state.Store, name string) gateway.Checkpoint {
	return func(ctx context.Context, prompt string) (string, error) {
		row, err := store.Rows().Load(name)
		if err != nil {
			return "", err
		}
		return files.Checkpoint(ctx, store, row, files.StepChat, prompt)
	}
}
