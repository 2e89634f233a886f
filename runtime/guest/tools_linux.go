package guest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"berth/journal"
	"berth/runtime/toolpack"
)

// receiveTools makes a folder from an archive, unless it exists. It asks with an empty line, and reads a line with a
// size and then that many bytes. With none the folder is empty. Any number of these may run at once, or be cut off.
func receiveTools(dir string, in io.Reader, out io.Writer) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if _, err := fmt.Fprintln(out); err != nil {
		return err
	}
	input := bufio.NewReader(in)
	var size int64
	if _, err := fmt.Fscanln(input, &size); err != nil {
		return fmt.Errorf("read the size of the archive: %w", err)
	}

	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), "draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if size > 0 {
		if err := toolpack.Unpack(io.LimitReader(input, size), draft); err != nil {
			return err
		}
	}
	if err := errors.Join(os.Chmod(draft, 0o755), journal.SyncFileSystem(draft)); err != nil {
		return err
	}

	err = os.Rename(draft, dir)
	if _, missing := os.Stat(dir); missing == nil { // Another receiver may have been quicker.
		return nil
	}
	return err
}
