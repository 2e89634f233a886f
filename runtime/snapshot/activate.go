package snapshot

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"berth/journal"
	"berth/journal/rmtree"
)

// spared are the beginnings of the names, directly in a root, that are not among the sandbox's files.
type spared []string

func (s spared) has(name string) bool {
	return slices.ContainsFunc(s, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// An activation puts what is staged in place of all else. It can be repeated from any point.
// No workload runs meanwhile, so it may go by paths.
type activation struct {
	id        string
	moveAside bool // the old files are not stored, and so must not be deleted
	spared    spared
}

// activate answers with an entry for each name that had to stay in its root.
func activate(c Conn, r request, roots map[string]string) error {
	tops, err := readTops(c)
	if err != nil {
		return err
	}
	for _, root := range roots {
		openUp(root)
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

	a := activation{r.ID, r.MoveAside, append(r.Spared, stageName(r.ID), asideName(r.ID))}
	for _, top := range tops {
		root := roots[string(top[0].Name)]
		if err := a.swap(root, top[1:]); err != nil {
			return err
		}
		if err := settle(root, top[0]); err != nil {
			return err
		}
		if err := a.reportLeftovers(c, root, top[0].Name); err != nil {
			return err
		}
	}
	return syncAll(roots)
}

// readTops returns a list for each root: the root itself, and then its folders.
func readTops(c Conn) (tops [][]Entry, err error) {
	for o := new(order); ; {
		e, err := c.read()
		if err == nil && e.Kind == ended {
			return tops, nil
		}
		if err == nil {
			err = o.next(e)
		}
		if err != nil {
			return nil, err
		}
		if e.Depth == 0 {
			tops = append(tops, nil)
		}
		tops[len(tops)-1] = append(tops[len(tops)-1], e)
	}
}

// swap does nothing to a root without the stage, whose files may have been used since.
func (a activation) swap(root string, folders []Entry) error {
	stage := filepath.Join(root, stageName(a.id))
	if _, err := os.Lstat(stage); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if !isFolder(stage) {
		return errStageLost
	}
	_ = unix.Removexattr(root, defaultACL) // most have none, and attributes are no part of a snapshot

	if isFolder(filepath.Join(stage, incoming)) {
		if err := a.clear(root); err != nil {
			return err
		}
		if err := journal.Rename(filepath.Join(stage, incoming), filepath.Join(stage, moving)); err != nil {
			return err
		}
	}
	if isFolder(filepath.Join(stage, moving)) {
		err := drainFolder(filepath.Join(stage, moving), func(name string) (bool, error) {
			return a.moveIn(filepath.Join(stage, moving), root, name)
		})
		if err != nil {
			return err
		}
	}
	for _, folder := range folders {
		if a.spared.has(string(folder.Name)) {
			continue
		}
		if err := settle(filepath.Join(root, string(folder.Name)), folder); err != nil {
			return err
		}
	}
	return rmtree.Remove(stage)
}

// clear durably takes the old files out of a root.
func (a activation) clear(root string) error {
	takeAway := func(name string) error { return rmtree.Remove(filepath.Join(root, name)) }
	if a.moveAside {
		aside, err := makeAside(root, a.id)
		if err != nil {
			return err
		}
		takeAway = func(name string) error { return move(filepath.Join(root, name), filepath.Join(aside, name)) }
	}

	err := drainFolder(root, func(name string) (bool, error) {
		if a.spared.has(name) {
			return false, nil
		}
		// An ordinary user can neither empty a folder of another owner nor give it another parent, but can rename it.
		err := takeAway(name)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EBUSY) {
			err = os.Rename(filepath.Join(root, name), filepath.Join(root, a.leftoverName(name)))
		}
		// An image's VOLUME is a mount even here. What it holds is not the sandbox's, so it stays.
		if errors.Is(err, unix.EBUSY) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	if a.moveAside {
		return journal.SyncFileSystem(root)
	}
	dir, err := os.Open(root)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// moveIn puts one staged name in its root. It leaves a name in the stage that is spared, or is a mount.
func (a activation) moveIn(stage, root, name string) (moved bool, err error) {
	if a.spared.has(name) {
		return false, nil
	}
	if err = rmtree.Remove(filepath.Join(root, name)); errors.Is(err, unix.EBUSY) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, move(filepath.Join(stage, name), filepath.Join(root, name))
}

// makeAside returns the folder for a root's old files.
func makeAside(root, id string) (string, error) {
	dir := filepath.Join(root, asideName(id))
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	fd, err := openOwnFolder(dir)
	if err != nil {
		return "", err
	}
	unix.Close(fd)

	// If the root is a repository, this keeps the files from `git add` and `git clean`. The restore does not need it.
	_ = os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
	return filepath.Join(dir, asideFiles), os.MkdirAll(filepath.Join(dir, asideFiles), 0o700)
}

func (a activation) leftoverPrefix() string { return asideName(a.id) + "." }

// leftoverName is what a name becomes that cannot leave its root.
func (a activation) leftoverName(name string) string {
	if len(a.leftoverPrefix())+len(name) > maxName {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return a.leftoverPrefix() + name
}

func (a activation) reportLeftovers(c Conn, root string, rootName Text) error {
	return drainFolder(root, func(name string) (bool, error) {
		if !strings.HasPrefix(name, a.leftoverPrefix()) {
			return false, nil
		}
		return false, c.write(Entry{Kind: leftover, Name: Text(name), Target: rootName})
	})
}

// drainFolder gives take each name of a folder, and holds only a few in memory. Some file systems skip names while
// others are taken away, so it lists the folder again until take has taken none.
func drainFolder(path string, take func(name string) (taken bool, err error)) error {
	const batchSize = 4096
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()

	for changed := false; ; {
		names, err := dir.Readdirnames(batchSize)
		if errors.Is(err, io.EOF) {
			if !changed {
				return nil
			}
			changed = false
			_, err = dir.Seek(0, io.SeekStart)
		}
		if err != nil {
			return err
		}
		for _, name := range names {
			taken, err := take(name)
			if err != nil {
				return err
			}
			changed = changed || taken
		}
	}
}

// move gives a file or a folder another parent. A folder has to be writable for that, if only for the moment.
func move(from, to string) error {
	err := os.Rename(from, to)
	if !errors.Is(err, unix.EACCES) {
		return err
	}
	info, statErr := os.Lstat(from)
	if statErr != nil || !info.IsDir() || os.Chmod(from, info.Mode()|0o200) != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return errors.Join(err, os.Chmod(from, info.Mode()))
	}
	return os.Chmod(to, info.Mode())
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// settle gives a folder its mode and time, if it is still a folder and is ours: a restore that is committed must be
// able to end.
func settle(path string, e Entry) error {
	if !isFolder(path) {
		return nil
	}
	err := cmp.Or(unix.Chmod(path, e.restoredMode()), setTime(unix.AT_FDCWD, path, e))
	if err != nil && !errors.Is(err, unix.EPERM) {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

var errStageLost = errors.New("something removed the files that were to be restored: run `berth snapshot " +
	"restore` again")

// checkStage fails unless each root still has the stage that was written.
func checkStage(id string, roots map[string]string) error {
	for _, root := range roots {
		openUp(root)
		stage := filepath.Join(root, stageName(id))
		if !isFolder(stage) || !isFolder(filepath.Join(stage, incoming)) {
			return errStageLost
		}
		// With any other name in it, the stage would tell an activation that work was done which was not.
		if names, err := journal.Names(stage); err != nil || len(names) != 1 {
			return errStageLost
		}
		if _, err := os.Lstat(filepath.Join(root, asideName(id))); err == nil {
			return errStageLost
		}
	}
	return nil
}

// removeTops deletes each name directly in a root that begins with a prefix.
func removeTops(prefix string, roots map[string]string) (failure error) {
	for _, root := range roots {
		openUp(root)
		err := drainFolder(root, func(name string) (bool, error) {
			if !strings.HasPrefix(name, prefix) {
				return false, nil
			}
			err := rmtree.Remove(filepath.Join(root, name))
			failure = cmp.Or(failure, err)
			return err == nil, nil
		})
		failure = cmp.Or(failure, err)
	}
	return cmp.Or(failure, syncAll(roots))
}
