package main

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/doctor"
	"berth/onboard/eval"
	"berth/onboard/files"
	"berth/onboard/gateway/logfile"
	"berth/onboard/keepalive"
	"berth/onboard/manage"
	"berth/onboard/oneshot"
	"berth/onboard/replay"
	"berth/onboard/repo"
	"berth/onboard/report"
)

// An api is a set of lines, one for each command, flag and JSON member that a script may rely on.
type api map[string]bool

func (a api) add(words ...string) { a[strings.TrimSpace(strings.Join(words, " "))] = true }

// addCommand takes the hidden ones too: units, ssh configs and other releases of Berth run them.
func (a api) addCommand(cmd *cobra.Command) {
	a.add(cmd.CommandPath())
	for _, alias := range cmd.Aliases {
		a.add(cmd.Parent().CommandPath(), alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if a.add(cmd.CommandPath(), "--"+f.Name); f.Shorthand != "" {
			a.add(cmd.CommandPath(), "-"+f.Shorthand)
		}
	})
	for _, below := range cmd.Commands() {
		a.addCommand(below)
	}
}

// addMembers takes the path of every member that a value of the type has as JSON.
func (a api) addMembers(document, path string, t reflect.Type, within []reflect.Type) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || slices.Contains(within, t) {
		return
	}
	for field := range t.Fields() {
		member, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case member == "" && field.Anonymous:
			a.addMembers(document, path, field.Type, append(within, t))
		case member != "" && member != "-":
			a.add("json", document, path+"."+member)
			a.addMembers(document, path+"."+member, field.Type, append(within, t))
		}
	}
}

// printed has the type of each JSON document that a command prints.
var printed = map[string]reflect.Type{
	"ask":             reflect.TypeFor[askJSON](),
	"autostart":       reflect.TypeFor[keepalive.State](),
	"cp":              reflect.TypeFor[manage.CopyResult](),
	"diff":            reflect.TypeFor[repo.Difference](),
	"doctor":          reflect.TypeFor[doctor.Diagnosis](),
	"eval":            reflect.TypeFor[eval.Result](),
	"event":           reflect.TypeFor[report.Event](),
	"list":            reflect.TypeFor[sandboxList](),
	"logs":            reflect.TypeFor[logsJSON](),
	"onboard":         reflect.TypeFor[report.Result](),
	"send":            reflect.TypeFor[sendJSON](),
	"pair":            reflect.TypeFor[pairJSON](),
	"policy":          reflect.TypeFor[manage.Policy](),
	"policy-requests": reflect.TypeFor[requestsJSON](),
	"pull":            reflect.TypeFor[repo.Pulled](),
	"push":            reflect.TypeFor[repo.Pushed](),
	"replay":          reflect.TypeFor[replay.Replayed](),
	"run":             reflect.TypeFor[oneshot.Result](),
	"sessions":        reflect.TypeFor[sessionsJSON](),
	"snapshot":        reflect.TypeFor[files.SnapshotResult](),
	"snapshot-list":   reflect.TypeFor[snapshotsJSON](),
	"ssh-config":      reflect.TypeFor[manage.SSHConfig](),
	"undo":            reflect.TypeFor[files.UndoResult](),
	"usage":           reflect.TypeFor[manage.UsageReport](),
	"logs-follow":     reflect.TypeFor[logfile.Object](),
	"version":         reflect.TypeFor[versionJSON](),
}

func todaysAPI() api {
	today := api{}
	today.addCommand(newApp().root())
	for document, t := range printed {
		// Where an event or a list holds a result, its members are those of "onboard".
		within := []reflect.Type{printed["onboard"]}
		if document == "onboard" {
			within = nil
		}
		today.addMembers(document, "", t, within)
	}
	return today
}

func TestWhatWasPromisedIsStillThereAndWhatIsNewIsPromised(t *testing.T) {
	const path = "../../testdata/api.txt"
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	today, promised := todaysAPI(), api{}
	var gone, added []string
	for line := range strings.Lines(string(text)) {
		if promised.add(line); !today[strings.TrimSpace(line)] {
			gone = append(gone, strings.TrimSpace(line))
		}
	}
	for line := range today {
		if !promised[line] {
			promised[line], added = true, append(added, line)
		}
	}
	assert.Empty(t, gone, "others may rely on these: keep them, and add what is new beside them")
	if *update {
		require.NoError(t, os.WriteFile(path,
			fmt.Appendln(nil, strings.Join(slices.Sorted(maps.Keys(promised)), "\n")), 0o644))
		return
	}
	assert.Empty(t, added, "promise these with `go test ./cmd/berth -update`")
}
