package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ourPackages is a path: to match "berth/...", go would fetch the go.mod of every module, used or not.
const ourPackages = "../../..."

// goList returns the lines that `go list` prints for a template, as on Linux.
func goList(t *testing.T, template string, args ...string) []string {
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-f", template}, args...)...)
	cmd.Env = append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	var said strings.Builder
	cmd.Stderr = &said
	listed, err := cmd.Output()
	require.NoError(t, err, said.String())
	require.NotEmpty(t, listed)
	return strings.FieldsFunc(string(listed), func(r rune) bool { return r == '\n' })
}

func TestImportsPointOnlyDownward(t *testing.T) {
	allowed := map[string][]string{
		"registry": {"journal", "fingerprint"},
		"runtime":  {"journal", "fingerprint"},
		"onboard":  {"journal", "fingerprint", "registry", "runtime"},
		"tui":      {"journal", "fingerprint", "registry", "runtime", "onboard"},
	}
	top := func(path string) string { return strings.Split(path, "/")[1] }
	for _, line := range goList(t, `{{.ImportPath}} {{join .Imports " "}}`, ourPackages) {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			if from := paths[0]; strings.HasPrefix(imported, "berth/") && top(from) != "cmd" {
				downward := slices.Contains(allowed[top(from)], top(imported)) || top(from) == top(imported)
				require.True(t, downward, "%s imports %s", from, imported)
			}
		}
	}
}

// onboardOrder lists the packages of onboard that may import only those before them. The machine itself is "".
// Any other package in onboard is a building block, and imports none of these.
var onboardOrder = []string{
	"fault", "option", "report", "testbed", "state", "throwaway", "files", "repo", "plan", "remedy", "inspect",
	"destroy", "",
	"manage", "oneshot", "replay", "keepalive", "eval", "doctor", "wizard",
}

func TestOnboardsPackagesImportOnlyThoseBeforeThem(t *testing.T) {
	rank := func(path string) int {
		below, inOnboard := strings.CutPrefix(path+"/", "berth/onboard/")
		if !inOnboard {
			return -1
		}
		name, _, _ := strings.Cut(below, "/")
		return slices.Index(onboardOrder, name)
	}

	ranked := map[int]bool{}
	for _, line := range goList(t, `{{.ImportPath}} {{join .Imports " "}}`, "../../onboard/...") {
		paths := strings.Fields(line)
		from := paths[0]
		ranked[rank(from)] = true
		for _, imported := range paths[1:] {
			assert.LessOrEqual(t, rank(imported), rank(from), "%s imports %s", from, imported)
		}
	}
	for i, name := range onboardOrder {
		assert.True(t, ranked[i], "there is no package %q", name)
	}
}

// evalOrder does the same for the packages of onboard/eval. The runner itself is "".
var evalOrder = []string{"task", "results", "grader", "trial", "summary", "page", ""}

func TestEvalsPackagesImportOnlyThoseBeforeThem(t *testing.T) {
	rank := func(path string) int {
		below, inEval := strings.CutPrefix(path+"/", "berth/onboard/eval/")
		if !inEval {
			return -1
		}
		name, _, _ := strings.Cut(below, "/")
		return slices.Index(evalOrder, name)
	}

	for _, line := range goList(t, `{{.ImportPath}} {{join .Imports " "}}`, "../../onboard/eval/...") {
		paths := strings.Fields(line)
		assert.NotEqual(t, -1, rank(paths[0]), "evalOrder lacks %s", paths[0])
		for _, imported := range paths[1:] {
			assert.LessOrEqual(t, rank(imported), rank(paths[0]), "%s imports %s", paths[0], imported)
		}
	}
}

// The tests of runtime, onboard and cmd all use testbed, so Go's rule for internal folders cannot guard it.
func TestTheBinaryContainsNoTestHelper(t *testing.T) {
	for _, path := range goList(t, "{{.ImportPath}}", "-deps", ".") {
		assert.NotContains(t, path, "berth/onboard/testbed")
	}
}

// They would register every kind of object at the start of every command.
func TestTheBinaryContainsNoTypedKubernetesClient(t *testing.T) {
	for _, path := range goList(t, "{{.ImportPath}}", "-deps", ".") {
		assert.NotContains(t, path, "k8s.io/client-go/kubernetes")
	}
}

func TestTheDocsNameEveryPackage(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(page), "## Packages")
	table, _, _ = strings.Cut(table, "\n## ")
	for _, path := range goList(t, `{{if .GoFiles}}{{.ImportPath}}{{end}}`, ourPackages) {
		named := strings.Contains(table, "`"+filepath.Base(path)+"`") || strings.Contains(table, "`"+strings.TrimPrefix(path, "berth/")+"`")
		assert.True(t, named, "docs/architecture.md does not name %s", path)
	}
}
