package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/onboard/internal/textfile"
)

// A folder is a task's folder, by a path without links. A task may come from a stranger, so no link in it may bring in
// a file of this machine, or make the tests a part of the workspace.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// hasFile reports whether a file is there. It may be a link only to a file in or below its own folder.
func (f folder) hasFile(name string) (bool, error) {
	if _, err := os.Lstat(f.path(name)); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}

	root, err := os.OpenRoot(f.path(path.Dir(name)))
	if err != nil {
		return false, err
	}
	defer root.Close()
	info, err := root.Stat(path.Base(name))
	if err != nil {
		return false, fmt.Errorf("%s must be a file, or a link to one beside it: %w", name, errors.Unwrap(err))
	}
	if !info.Mode().IsRegular() {
		return false, fmt.Errorf("%s is not a file", name)
	}
	return true, nil
}

// text returns a file's text with Unix line ends, or "" if the file is not there.
func (f folder) text(ctx context.Context, name string, limit int64) (string, error) {
	if found, err := f.hasFile(name); !found {
		return "", err
	}
	text, err := textfile.Read(ctx, f.path(name), limit)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}

// scan lists a folder in the task, or returns nil if it is not there.
// It keeps only what git keeps, so that another clone of the tasks is no drift.
func (f folder) scan(ctx context.Context, name string) (fingerprint.Tree, error) {
	switch info, err := os.Lstat(f.path(name)); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, fmt.Errorf("%s must be a folder, and not a file or a link", name)
	}

	tree, err := fingerprint.ScanFolder(ctx, f.path(name))
	if err != nil {
		return nil, err
	}
	for name, entry := range tree {
		if entry.Mode.IsDir() || slices.ContainsFunc(strings.Split(name, "/"), isLitter) {
			delete(tree, name)
			continue
		}
		entry.Mode &= fs.ModeType | 0o100
		tree[name] = entry
	}
	return tree, nil
}

// isLitter is true of what appears when someone only opens a folder, or tries its tests.
func isLitter(name string) bool {
	return name == ".DS_Store" || name == "__pycache__" || name == ".pytest_cache"
}
