package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"berth/onboard/fault"
	"berth/onboard/remedy"
	"berth/onboard/repo"
	"berth/onboard/state"
)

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
	case name == "" && len(args) > 0: // A script's unset variable must not stand for the nearest sandbox, or for all.
		return "", errors.New("the name is empty; `berth list` shows the sandboxes")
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

// nameMayBeLeftOut is for the help of each command that uses nameOrNearby.
const nameMayBeLeftOut = "Inside the repository you can leave out NAME, if only one sandbox has it."

// nameOrNearby is onlyName for a command whose NAME may be left out inside a repository.
func (a *app) nameOrNearby(cmd *cobra.Command, store state.Store, args []string) (string, error) {
	name, err := a.onlyName(args, true)
	if name != "" || err != nil {
		return name, err
	}

	return nearbyName(store, asTyped(cmd, nil)...)
}

// nearbyName returns the one sandbox that has the repository around the current folder.
// command is what to repeat with a name, without "berth".
func nearbyName(store state.Store, command ...string) (string, error) {
	var names []string
	dir, err := os.Getwd()
	if err == nil {
		names, err = repo.SandboxesAt(store, dir)
	}
	switch {
	case err != nil:
		return "", remedy.Explain(err, "", command...)
	case len(names) == 0:
		return "", errors.New("name a sandbox, or run this inside the repository of one; `berth list` shows them")
	case len(names) > 1:
		return "", remedy.Explain(&fault.SharedRepoError{Names: names}, "", command...)
	}
	return names[0], nil
}
