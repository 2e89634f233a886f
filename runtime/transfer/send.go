package transfer

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// NameOf returns the name that a source gets inside an existing folder. It is
// empty for "dir/." and its like, whose entries go straight into that folder.
func NameOf(source string) string {
	if name := filepath.Base(source); isEntryName(name) {
		return name
	}
	return ""
}

// A Source is what to copy.
type Source struct {
	Path string
	// Private is a folder of which nothing is sent, if there is one.
	Private fs.FileInfo
}

type sender struct {
	Source
	out *bufio.Writer
}

// Send writes the source as a stream. Links are sent as links.
func (s Source) Send(out io.Writer) error {
	info, err := os.Lstat(s.Path)
	if err != nil {
		return at(s.Path, err)
	}
	dir, name := filepath.Split(s.Path)
	if info.IsDir() {
		dir, name = s.Path+"/", "."
	}
	if within(dir+".", func(_ string, above fs.FileInfo) bool { return os.SameFile(above, s.Private) }) {
		return at(s.Path, errPrivate)
	}
	root, err := os.OpenRoot(dir + ".")
	if err != nil {
		return at(s.Path, err)
	}
	defer root.Close()
	w := sender{s, bufio.NewWriterSize(out, bufferSize)}
	_, _ = w.out.WriteString(greeting)
	if err := w.entry(root, name, s.Path, 0); err != nil {
		return err
	}
	return w.out.Flush()
}

var errPrivate = errors.New("Berth's own state is never copied or replaced") //nolint:staticcheck // it begins with a name

// entry sends one name of dir. It fails only if the stream cannot go on.
func (s sender) entry(dir *os.Root, name, path string, depth int) error {
	info, err := dir.Lstat(name)
	if err != nil {
		return s.unreadable(name, err)
	}
	r := record{name: name, mode: info.Mode(), time: info.ModTime()}
	switch {
	case os.SameFile(info, s.Private):
		return s.text(record{kind: kindSkipped, name: name}, errPrivate.Error())
	case info.IsDir():
		return s.folder(dir, r, path, depth)
	case info.Mode().IsRegular():
		return s.file(dir, r, path, info)
	case info.Mode().Type() != fs.ModeSymlink:
		return s.text(record{kind: kindSkipped, name: name}, "it is a socket, a pipe or a device")
	}
	target, err := dir.Readlink(name)
	if err != nil {
		return s.unreadable(name, err)
	}
	r.kind = kindLink
	return s.text(r, target)
}

func (s sender) folder(parent *os.Root, r record, path string, depth int) error {
	if depth >= maxDepth {
		return at(path, errTooDeep)
	}
	dir, err := parent.OpenRoot(r.name)
	if err != nil {
		return s.unreadable(r.name, err)
	}
	defer dir.Close()
	names, err := namesIn(dir, -1)
	if err != nil {
		return s.unreadable(r.name, err)
	}
	slices.Sort(names)
	r.kind = kindFolder
	r.write(s.out)
	for _, name := range names {
		if err := s.entry(dir, name, strings.TrimSuffix(path, "/")+"/"+name, depth+1); err != nil {
			return err
		}
	}
	return s.text(record{kind: kindEnd}, "")
}

var errTooDeep = fmt.Errorf("folders are nested deeper than the limit of %d", maxDepth)

func (s sender) file(dir *os.Root, r record, path string, seen fs.FileInfo) error {
	// A workload may put a pipe or a link in the file's place at any moment.
	f, err := dir.OpenFile(r.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return s.unreadable(r.name, err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !os.SameFile(info, seen) {
		return s.unreadable(r.name, errors.New("it was replaced while it was being copied"))
	}
	r.kind, r.size = kindFile, info.Size()
	r.write(s.out)
	if _, err = io.CopyN(s.out, f, r.size); errors.Is(err, io.EOF) {
		err = errors.New("it shrank while it was being copied")
	}
	return at(path, err)
}

func (s sender) unreadable(name string, err error) error {
	return s.text(record{kind: kindUnreadable, name: name}, reason(err).Error())
}

func (s sender) text(r record, body string) error {
	r.size = int64(len(body))
	r.write(s.out)
	_, err := s.out.WriteString(body)
	return err
}

func namesIn(dir *os.Root, limit int) ([]string, error) {
	f, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(limit)
}

// within reports whether a folder, or any above it, matches. It climbs by "..",
// so that links on the way to it hide nothing.
func within(dir string, matches func(string, fs.FileInfo) bool) bool {
	var below fs.FileInfo
	for ; ; dir += "/.." {
		info, err := os.Stat(dir)
		if err != nil || os.SameFile(info, below) {
			return false
		}
		if below = info; matches(dir, info) {
			return true
		}
	}
}
