package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// asTyped rebuilds the command line for a remedy. Use it only for commands whose flags cannot hold a secret.
func asTyped(cmd *cobra.Command, args []string) []string {
	words := append(commandPath(cmd), args...)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		switch {
		case flag.Name == "json": // A remedy leaves the output format to whoever runs it.
		case value == flag.NoOptDefVal && value != "":
			words = append(words, "--"+flag.Name)
		default:
			words = append(words, "--"+flag.Name+"="+value)
		}
	})
	return words
}

// withText ends a command line with the words of a text, after "--" if one of them would pass for a flag.
func withText(command, words []string) []string {
	if slices.ContainsFunc(words, func(word string) bool { return word != "-" && strings.HasPrefix(word, "-") }) {
		command = append(command, "--")
	}
	return append(command, words...)
}
