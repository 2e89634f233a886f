package journal

import (
	"os"

	"golang.org/x/sys/unix"
)

// SyncFileSystem puts on the disk all that has been written to a folder's file system. It is for a whole tree, or for
// the work of another program.
func SyncFileSystem(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.Syncfs(int(folder.Fd()))
}
