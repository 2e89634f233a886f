package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/stretchr/testify/require"

	"berth/onboard/files"
	"berth/onboard/oneshot"
	"berth/onboard/report"
	"berth/onboard/testbed"
)

// WriteFilesScript makes files of each kind that a user could lose. While they are whole, ListFilesScript prints
// ListedFiles.
const (
	WriteFilesScript = `mkdir -p d && echo work >d/a && chmod 750 d/a && ln -sf d/a link && echo dot >.hidden && echo home >~/.profile && chmod 600 ~/.profile`
	ListFilesScript  = `cat d/a .hidden ~/.profile; readlink link; stat -c %a d/a ~/.profile`
	ListedFiles      = "work\ndot\nhome\nd/a\n750\n600\n"
)

// WithFiles onboards demo and runs WriteFilesScript in it, unless it exists already. It returns the sandbox's id.
func WithFiles(s *testbed.Site) (id string) {
	if row := RecordOf(s); row.HasSandbox() {
		return row.Sandbox.ID
	}
	id = s.Onboard().Sandbox.ID
	s.Sh(WriteFilesScript)
	return id
}

// Unwritable is a mount that fails a create at its very end, when the old sandbox has stopped.
func Unwritable(s *testbed.Site) string {
	dir := filepath.Join(s.Dir, "unwritable")
	require.NoError(s.T, os.MkdirAll(dir, 0o555))
	return dir + ":/data:rw"
}

// RecordTurn asks demo's agent a prompt, and records the turn in a file.
func RecordTurn(s *testbed.Site, file, prompt string, flags ...string) testbed.Outcome {
	s.T.Helper()
	return s.Run(0, append([]string{"ask", "demo", prompt, "--record", file}, flags...)...)
}

// RunLine returns the command line that runs a shell script with `berth run`.
func RunLine(s *testbed.Site, script string, flags ...string) []string {
	return slices.Concat([]string{"run"}, s.SandboxFlags(), flags, []string{"--", "sh", "-c", script})
}

// RunJSON runs a shell script with `berth run --json`, requires an exit status, and returns the result.
func RunJSON(s *testbed.Site, status int, script string, flags ...string) (result oneshot.Result) {
	s.T.Helper()
	o := s.Run(status, RunLine(s, script, append(flags, "--json")...)...)
	require.NoError(s.T, json.Unmarshal([]byte(o.Stdout), &result), o.Stderr)
	require.Equal(s.T, status, result.ExitCode)
	return result
}

// HandedToken is a made-up token for tests that give a sandbox a secret.
const HandedToken = "ghp_0123456789abcdefghijABCDEFGHIJ012345"

// TakeSnapshot runs `berth snapshot` with arguments, and returns the result.
func TakeSnapshot(s *testbed.Site, args ...string) (result files.SnapshotResult) {
	s.T.Helper()
	outcome := s.Run(0, append(append([]string{"snapshot"}, args...), "--json")...)
	require.NoError(s.T, json.Unmarshal([]byte(outcome.Stdout), &result))
	return result
}

// TagsOf requires that every snapshot of a sandbox is ready, and returns their tags.
func TagsOf(s *testbed.Site, name string) (tags []string) {
	s.T.Helper()
	var list struct{ Snapshots []files.SnapshotResult }
	require.NoError(s.T, json.Unmarshal([]byte(s.Run(0, "snapshot", "list", name, "--json").Stdout), &list))
	for _, listed := range list.Snapshots {
		require.Equal(s.T, report.StatusReady, listed.Status)
		tags = append(tags, listed.Tag)
	}
	return tags
}

// PacksOf returns the paths of the pack files that hold demo's snapshots.
func PacksOf(s *testbed.Site) []string {
	packs, _ := filepath.Glob(s.Home.Snapshots("demo") + "/packs/*.pack")
	return packs
}
