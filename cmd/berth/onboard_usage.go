package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"berth/onboard/option"
)

// printOnboardUsage lists the few common flags first, and each other flag once, under its group.
func printOnboardUsage(cmd *cobra.Command) error {
	out := cmd.OutOrStderr()
	fmt.Fprintf(out, "Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)

	columns, _, _ := term.GetSize(int(os.Stdout.Fd())) // In a pipe this is 0, and no line is wrapped.
	listed := map[string]bool{}
	list := func(title string, names ...string) {
		set := pflag.NewFlagSet(title, pflag.ContinueOnError)
		set.SortFlags = false
		for _, name := range names {
			if !listed[name] {
				set.AddFlag(cmd.Flags().Lookup(name))
			}
			listed[name] = true
		}
		fmt.Fprintf(out, "\n%s:\n%s", title, set.FlagUsagesWrapped(columns))
	}

	list("Common flags", "repo", "agent", "provider", "model", "allow", "channel", "resume")
	for _, group := range option.Groups() {
		var names []string
		for _, each := range group.Options {
			names = append(names, each.Name)
		}
		list(group.Title, names...)
	}

	var all []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { all = append(all, flag.Name) })
	list("For this run only", all...)
	return nil
}
