package worktree

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// parallelSyncs is how many files wait for the disk at once. A file system serves them with one commit.
const parallelSyncs = 32

// SyncDrafts puts the drafts of steps on the disk. Without that, a power cut after a rename can leave an empty file.
func (t Tree) SyncDrafts(steps []Step, drafts string) error {
	return t.syncAll(draftsToSync(steps, drafts))
}

// RemoveDrafts deletes a folder at the top of the tree, if it is there, so that no power cut brings it back.
func (t Tree) RemoveDrafts(folder string) error {
	if _, err := t.Lstat(folder); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := t.RemoveAll(folder); err != nil {
		return err
	}
	return t.syncAll(nil)
}

func draftsToSync(steps []Step, drafts string) []string {
	names := map[string]bool{}
	for _, step := range steps {
		if step.Will != Missing {
			addWithParents(names, path.Join(drafts, step.Path))
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// foldersToSync returns the folders whose entries the steps may change.
func foldersToSync(steps []Step) []string {
	names := map[string]bool{}
	for _, step := range steps {
		addWithParents(names, path.Dir(step.Path))
	}
	return slices.Sorted(maps.Keys(names))
}

func addWithParents(names map[string]bool, name string) {
	for ; !names[name]; name = path.Dir(name) {
		names[name] = true
	}
}

func (t Tree) syncAll(names []string) error {
	var syncs errgroup.Group
	syncs.SetLimit(parallelSyncs)
	for _, name := range names {
		syncs.Go(func() error { return t.sync(name) })
	}
	if err := syncs.Wait(); err != nil {
		return err
	}

	// On macOS only File.Sync empties the drive's cache. That is slow, and once is enough for all the files.
	top, err := t.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(syncFailure(".", top.Sync()), top.Close())
}

// sync passes over what is gone, and over a symbolic link, which is stored with its folder.
func (t Tree) sync(name string) error {
	if obstacle, _, err := t.Obstacle(name); obstacle != "" || err != nil {
		return err
	}
	switch info, err := t.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || !info.IsDir() && !info.Mode().IsRegular():
		return err
	}

	f, err := t.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return errors.Join(syncFailure(name, unix.Fsync(int(f.Fd()))), f.Close())
}

// syncFailure forgives a file system that cannot sync, as some shared folders cannot.
func syncFailure(name string, err error) error {
	if err == nil || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return &fs.PathError{Op: "sync", Path: name, Err: err}
}
