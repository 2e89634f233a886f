//go:build vm

package vm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// A disk is the mount point of a file system that one case has to itself. On a shared one, any sync would commit
// the journal for all, and hide a sync that another case lacks. prepare.sh lets the user mount them, and keeps the
// kernel from writing anything by itself.
type disk string

const disksDir = userHome + "/disks"

var disksMade atomic.Int32

func newDisk(t *testing.T) disk {
	d := disk(filepath.Join(disksDir, fmt.Sprint(disksMade.Add(1))))
	require.NoError(t, os.MkdirAll(string(d), 0o755))
	run(t, "cp", "--sparse=always", "/mnt/blank.img", string(d)+".img")
	d.mount(t)
	return d
}

func (d disk) mount(t *testing.T) { run(t, "mount", string(d)) }

func (d disk) syncAll(t *testing.T) { run(t, "sync", "--file-system", string(d)) }

// commitJournal does what any other program's sync does: new names reach the disk, and unsynced content does not.
func (d disk) commitJournal(t *testing.T) { writeSynced(t, string(d)+"/synced", []byte("kept")) }

// writeControl writes a file that the power cut has to lose.
func (d disk) writeControl(t *testing.T) {
	require.NoError(t, os.WriteFile(string(d)+"/control", []byte("lost"), 0o600))
}

func (d disk) requireControlIsLost(t *testing.T) {
	content, err := os.ReadFile(string(d) + "/control")
	if !errors.Is(err, os.ErrNotExist) {
		require.NoError(t, err)
	}
	require.Empty(t, string(content), "the disk has kept what was never synced, so this case proves nothing")
}

func writeSynced(t *testing.T, path string, content []byte) {
	f, err := os.Create(path)
	require.NoError(t, err)
	_, err = f.Write(content)
	require.NoError(t, errors.Join(err, f.Sync(), f.Close()))
}
