package kube

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/testbed"
)

// A podFolder stands for the root of a pod's first container.
type podFolder string

func newPodFolder(t *testing.T) podFolder {
	t.Parallel()
	root := t.TempDir()
	for _, dir := range []string{".berth/files", ".berth/setup", "workspace"} {
		require.NoError(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	return podFolder(root)
}

func (p podFolder) path(inside string) string { return filepath.Join(string(p), inside) }

func (p podFolder) command(t *testing.T, script string, args ...string) *exec.Cmd {
	script = strings.NewReplacer("/.berth/", p.path(".berth")+"/", " /workspace", " "+p.path("workspace"),
		" /home/agent", " "+p.path("home/agent")).Replace(script)
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Env = []string{"PATH=" + testbed.Path, "PASSWD=agent\n", "GROUP=agent\n", "HOSTS=", "SSH_CONFIG="}
	return cmd
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// upload returns what the driver sends of a guest.
func upload(t *testing.T) []byte {
	guest := filepath.Join(t.TempDir(), "guest")
	require.NoError(t, os.WriteFile(guest, bytes.Repeat([]byte("guest"), 1000), 0o644))
	var sent bytes.Buffer
	require.NoError(t, writeGuest(unclosed{&sent}, guest, true))
	return sent.Bytes()
}

func (p podFolder) receive(t *testing.T, input []byte) (string, error) {
	cmd := p.command(t, receiveScript, "key", "1")
	cmd.Stdin = bytes.NewReader(input)
	said, err := cmd.Output()
	return string(said), err
}

func TestAGuestThatIsCutOffLeavesNothingAndAWholeOneIsKept(t *testing.T) {
	p, whole := newPodFolder(t), upload(t)
	for _, size := range []int{0, 5, len(whole) / 2, len(whole) - 1} {
		_, err := p.receive(t, whole[:size])
		require.Error(t, err, size)
		left, _ := filepath.Glob(p.path(".berth/files/guests/key/*"))
		assert.Subset(t, []string{p.path(".berth/files/guests/key/tools")}, left)
	}

	said, err := p.receive(t, whole)
	require.NoError(t, err)
	assert.Contains(t, said, " gunzip\n")
	info, err := os.Stat(p.path(".berth/files/guests/key/berth"))
	require.NoError(t, err)
	assert.EqualValues(t, 5000, info.Size())
	assert.EqualValues(t, 0o111, info.Mode(), "a workload cannot read it, and so cannot trace it")

	said, err = p.receive(t, nil)
	require.NoError(t, err)
	assert.Empty(t, said, "it asks for no second copy")
}

func TestAnArchiveOfToolsFollowsItsSize(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tools")
	require.NoError(t, os.WriteFile(path, []byte("archive"), 0o600))
	archive, err := os.Open(path)
	require.NoError(t, err)
	defer archive.Close()

	var sent strings.Builder
	require.NoError(t, writeSized(&sent, archive, false))
	assert.Equal(t, "7\narchive", sent.String())
}

func TestOnlyANewWorkspaceGetsTheImagesFiles(t *testing.T) {
	p := newPodFolder(t)
	require.NoError(t, os.WriteFile(p.path("workspace/.seed"), nil, 0o644))
	furnish := p.command(t, furnishScript, "key", "seed")
	require.NoError(t, furnish.Start())
	_, err := p.receive(t, upload(t))
	require.NoError(t, err)
	require.NoError(t, furnish.Wait())

	require.NoError(t, os.Remove(p.path(".berth/files/workspace/.seed")))
	require.NoError(t, p.command(t, furnishScript, "key", "seed").Run(), "a later pod needs no upload")
	assert.NoFileExists(t, p.path(".berth/files/workspace/.seed"))
	assert.DirExists(t, p.path(".berth/files/home"))
}
