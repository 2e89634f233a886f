package main

import (
	"cmp"

	"github.com/spf13/cobra"
)

func (a *app) connect() *cobra.Command {
	cmd := &cobra.Command{
		Use: "connect [NAME]", Short: "Open a shell in the sandbox",
		Long: "Open bash in the sandbox, or /bin/sh if it has no bash. Berth exits with the shell's status.\n" +
			nameMayBeLeftOut,
		Example:     "  berth connect demo",
		Annotations: map[string]string{passesStatus: ""},
		RunE: func(cmd *cobra.Command, args []string) error {
			store, err := locate()
			if err = cmp.Or(refuseEmptyFlags(cmd), err); err != nil {
				return err
			}
			name, err := a.nameOrNearby(cmd, store, args)
			if err != nil {
				return err
			}
			return a.runInside(cmd.Context(), name, nil, isTerminal(a.stdin), "connect", name)
		},
	}
	a.nameFlag(cmd)
	return cmd
}
