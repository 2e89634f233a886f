package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestImportsPointOnlyDownward(t *testing.T) {
	allowed := map[string][]string{
		"registry": {"journal", "fingerprint"},
		"runtime":  {"journal", "fingerprint"},
		"onboard":  {"journal", "fingerprint", "registry", "runtime"},
		"tui":      {"journal", "fingerprint", "registry", "runtime", "onboard"},
	}
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "berth/...").Output()
	require.NoError(t, err)
	require.Contains(t, string(listed), "berth/onboard ")
	top := func(path string) string { return strings.Split(path, "/")[1] }
	for line := range strings.Lines(string(listed)) {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			if from := paths[0]; strings.HasPrefix(imported, "berth/") && top(from) != "cmd" {
				downward := slices.Contains(allowed[top(from)], top(imported)) || top(from) == top(imported)
				require.True(t, downward, "%s imports %s", from, imported)
				require.False(t, top(from) == "onboard" && imported == "berth/onboard", "%s imports its parent", from)
			}
		}
	}
}
