package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"berth/journal"
)

// activate puts what is staged in place of all else. It can be repeated from any point.
func activate(c Conn, stage string, roots map[string]string) error {
	var tops [][]Entry // each root, and then its folders
	for o := new(order); ; {
		e, err := c.read()
		if err == nil && e.Kind == ended {
			break
		}
		if err == nil {
			err = o.next(e)
		}
		if err != nil {
			return err
		}
		if e.Depth == 0 {
			tops = append(tops, nil)
		}
		tops[len(tops)-1] = append(tops[len(tops)-1], e)
	}
	// The guest of a host that was killed may still be at it.
	turn, err := os.Open(roots[Workspace])
	if err != nil {
		return err
	}
	defer turn.Close()
	for errors.Is(unix.Flock(int(turn.Fd()), unix.LOCK_EX), unix.EINTR) {
		continue
	}
	for _, top := range tops {
		dir := roots[string(top[0].Name)]
		if err := swap(dir, stage, top[1:]); err != nil {
			return err
		}
		if err := settle(dir, top[0]); err != nil {
			return err
		}
	}
	return syncAll(roots)
}

// swap does nothing to a root without the stage, whose files may have been used since.
func swap(root, stage string, folders []Entry) error {
	staged := filepath.Join(root, stage)
	if _, err := os.Lstat(staged); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := os.Lstat(filepath.Join(staged, incoming)); err == nil {
		if err := empty(root, stage); err != nil {
			return err
		}
		if err := journal.Rename(filepath.Join(staged, incoming), filepath.Join(staged, moving)); err != nil {
			return err
		}
	}
	names, err := journal.Names(filepath.Join(staged, moving))
	for i := 0; i < len(names) && err == nil; i++ {
		if err = removeAll(filepath.Join(root, names[i])); err == nil {
			err = os.Rename(filepath.Join(staged, moving, names[i]), filepath.Join(root, names[i]))
		}
	}
	for i := 0; i < len(folders) && err == nil; i++ {
		err = settle(filepath.Join(root, string(folders[i].Name)), folders[i])
	}
	if err != nil {
		return err
	}
	return removeAll(staged)
}

// empty durably removes all that is in a folder, but for one name.
func empty(dir, spared string) error {
	names, err := journal.Names(dir)
	for _, name := range names {
		if name != spared && err == nil {
			err = removeAll(filepath.Join(dir, name))
		}
	}
	if err != nil {
		return err
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// settle gives a folder its mode and time, if it is still a folder.
func settle(path string, e Entry) error {
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // a restore that is committed must be able to end
	}
	if err := cmp.Or(unix.Chmod(path, e.restoredMode()), setTime(unix.AT_FDCWD, path, e)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// removeAll deletes a file or a folder, whatever its modes, names and depth. It enters no link and no mount.
func removeAll(path string) error {
	if err := removeAt(unix.AT_FDCWD, path); err != nil {
		return fmt.Errorf("remove %s: %w", path, err)
	}
	return nil
}

func removeAt(parent int, name string) error {
	if err := unix.Unlinkat(parent, name, 0); err == nil || errors.Is(err, unix.ENOENT) {
		return nil
	}
	// A mount is busy, which the kernel says before it says that a folder is not empty.
	if err := unix.Unlinkat(parent, name, unix.AT_REMOVEDIR); !errors.Is(err, fs.ErrExist) {
		return err
	}
	_ = unix.Fchmodat(parent, name, 0o700, 0) // if that matters, what follows fails
	fd, err := unix.Openat(parent, name, noFollow|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), "")
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for ; err == nil && len(names) > 0; names = names[1:] {
		err = removeAt(fd, names[0])
	}
	if err != nil {
		return err
	}
	return unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
}
