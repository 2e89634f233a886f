package transfer

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"berth/runtime/gitfile"
)

// A Target is where a copy goes.
type Target struct {
	Path string
	// Name is the source's, from NameOf. The stream has no say in it.
	Name string
	// MaxBytes is the size of all files together. Zero is no limit.
	MaxBytes int64
	// Wary is for a stream from a sandbox, which may have left a link at Path before.
	Wary bool
	// GuardGit keeps the stream from changing what git does in a repository that exists.
	GuardGit bool
	// Private is a folder in which nothing is written, if there is one.
	Private fs.FileInfo
}

// place returns the existing folder that gets the top of the stream, and the top's name in it.
func (t Target) place(top kind) (dir, name string, err error) {
	info, err := os.Stat(t.Path)
	if err == nil && info.IsDir() {
		if t.Wary && isSuspectLink(t.Path) {
			return "", "", errors.New("it is a symbolic link to a folder; end it with a slash to copy into that folder")
		}
		if t.Name == "" {
			return t.Path, ".", nil
		}
		return t.Path, t.Name, nil
	}
	if dir, name = filepath.Split(strings.TrimSuffix(strings.TrimRight(t.Path, "/"), "/.")); !isEntryName(name) {
		return "", "", err
	}
	if top != kindFolder && dir+name != t.Path { // which was written as a folder
		return "", "", err
	}
	return dir + ".", name, nil
}

// isSuspectLink passes those of the system, such as /tmp on macOS: no copy of a user's made them.
func isSuspectLink(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != fs.ModeSymlink {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return !ok || stat.Uid != 0 || os.Geteuid() == 0
}

// open returns the folder at dir, as the first that a copy is in.
func (t Target) open(dir string) (folder, error) {
	f := folder{path: dir}
	var refusal error
	within(dir, func(above string, info fs.FileInfo) bool {
		has := func(name string) bool { return exists(os.Lstat(above + "/" + name)) }
		if os.SameFile(info, t.Private) {
			refusal = errPrivate
		} else if t.GuardGit && gitfile.IsFolder(has) {
			refusal = ErrGit
		}
		f.inRepository = f.inRepository || has(".git")
		return refusal != nil
	})
	if refusal != nil {
		return f, refusal
	}
	var err error
	if f.Root, err = os.OpenRoot(dir); err == nil {
		names, _ := namesIn(f.Root, 1)
		f.fresh = len(names) == 0
	}
	return f, err
}

func exists(_ fs.FileInfo, err error) bool { return err == nil }
