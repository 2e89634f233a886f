package main

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/internal/manual"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md from the commands")

const referenceHead = `# Command reference

<!-- Written by "go test ./cmd/berth -update", from the commands themselves. -->

` + "`berth COMMAND --help` and the man pages say the same. [Commands in scripts](commands.md) has exit statuses, JSON and variables.\n\n"

func TestTheReferenceIsWhatTheCommandsSay(t *testing.T) {
	const path = "../../docs/reference.md"
	want := referenceHead + manual.Markdown(newApp().root())
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, want, string(got), "run `go test ./cmd/berth -update`")
}

func TestEveryCommandHasAnExampleOfItselfAndEveryExampleParses(t *testing.T) {
	call := regexp.MustCompile(`(?m)(?:^|\|) +berth ([^|<>\n]*)`)
	for _, cmd := range newApp().root().Commands() {
		if cmd.Hidden {
			continue
		}
		assert.Contains(t, cmd.Example, cmd.CommandPath())
		for _, example := range call.FindAllStringSubmatch(cmd.Example, -1) {
			found, args, err := newApp().root().Find(strings.Fields(example[1]))
			require.NoError(t, err, example[0])
			assert.False(t, found.HasSubCommands(), "%s names no whole command", example[0])
			require.NoError(t, found.ParseFlags(args), example[0])
			assert.NoError(t, found.ValidateArgs(found.Flags().Args()), example[0])
		}
	}
}
