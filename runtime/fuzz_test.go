package runtime

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A setting that the guard overlooks is a hook that a sandbox can write.
func FuzzNoTextInAGitConfigHidesALaterSetting(f *testing.F) {
	f.Add("[core]\r\n\tbare = false ; no\n[remote \"a\\\"b\"] url = \"x#y\"\\\n z", "team \"hooks\" #1")
	f.Fuzz(func(t *testing.T, before, value string) {
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
		// The empty line ends a value that a backslash has put off.
		entries := maps.Collect(gitEntries(before + "\n\n[core]\nhooksPath = \"" + quoted + "\"\n"))
		require.Contains(t, entries, "core.hookspath")
		require.Equal(t, value, entries["core.hookspath"])
	})
}
