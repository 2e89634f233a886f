package main

import (
	"flag"
	"os"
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

// staging gives the test that runs the docs' examples what a line takes for granted.
var staging = map[string]string{
	`berth ask demo "How much`: "echo Why >question.txt",
	"berth cp notes.txt":       "berth exec demo -- mkdir dist",
	"berth run --copy":         "berth cp grade.sh demo: && berth snapshot create demo before",
	"berth snapshot create":    "berth snapshot remove demo before",
	"berth config demo":        "berth onboard demo --channel none",
	"berth eval tasks": "mkdir -p tasks/one/tests && echo Hi >tasks/one/instruction.md && echo true >tasks/one/tests/test.sh && " +
		"echo 'provider: echo' | tee small.yaml >large.yaml",
	"berth completion bash": "mkdir -p ~/.local/share/bash-completion/completions ~/.config/fish/completions",
}

func TestTheReferenceIsWhatTheCommandsSay(t *testing.T) {
	const path = "../../docs/reference.md"
	want := referenceHead + manual.Markdown(newApp().root())
	for start, before := range staging {
		block := "```sh\n" + start
		require.Contains(t, want, block)
		want = strings.Replace(want, block, "<!-- before: "+before+" -->\n"+block, 1)
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, want, string(got), "run `go test ./cmd/berth -update`")
}

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	for _, cmd := range newApp().root().Commands() {
		if !cmd.Hidden {
			assert.Contains(t, cmd.Example, cmd.CommandPath())
		}
	}
}
