package snapshot

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A reader sends folders of this machine as a tree. It goes from descriptor to
// descriptor and never by a path, so nothing can lead it through a link.
type reader struct {
	Conn
	skip []string // paths in the tree
	// own says that the files are the sandbox's, which nothing else is using: one
	// that its owner may not read is opened for the moment.
	own  bool
	path []string
}

const noFollow = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_CLOEXEC | unix.O_NONBLOCK

// root sends a folder, which is the one thing that may be reached through a link.
func (r *reader) root(name, dir string) error {
	return r.visit(unix.AT_FDCWD, strings.TrimSuffix(dir, "/")+"/.", name)
}

// visit sends what is called actual in a folder, under a name.
func (r *reader) visit(parent int, actual, name string) (err error) {
	r.path = append(r.path, name)
	defer func() { r.path = r.path[:len(r.path)-1] }()
	if len(r.skip) > 0 && slices.Contains(r.skip, strings.Join(r.path, "/")) {
		return nil
	}
	var st unix.Stat_t
	if err := unix.Fstatat(parent, actual, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return r.at(err)
	}
	mode := uint32(st.Mode) //nolint:unconvert // it is narrower on macOS
	e := Entry{Depth: len(r.path) - 1, Name: Text(name), Mode: mode & 0o7777, Sec: st.Mtim.Sec, Nsec: st.Mtim.Nsec}
	needs := uint32(0o400)
	switch mode & unix.S_IFMT {
	case unix.S_IFLNK:
		target := make([]byte, maxTarget)
		n, err := unix.Readlinkat(parent, actual, target)
		if err != nil {
			return r.at(err)
		}
		e.Kind, e.Mode, e.Target = Link, 0, Text(target[:n])
		return r.write(e)
	case unix.S_IFDIR:
		e.Kind, needs = Folder, 0o500
	case unix.S_IFREG:
		e.Kind, e.Size = File, st.Size
	default:
		return r.write(Entry{Kind: skipped})
	}
	if r.own && e.Mode&needs != needs && unix.Fchmodat(parent, actual, e.Mode|needs, 0) == nil {
		defer func() { err = errors.Join(err, r.at(unix.Fchmodat(parent, actual, e.Mode, 0))) }()
	}
	fd, err := unix.Openat(parent, actual, noFollow, 0)
	if err != nil {
		return r.at(err)
	}
	if e.Kind == Folder {
		return r.folder(fd, e)
	}
	defer unix.Close(fd)
	return r.file(fd, e)
}

func (r *reader) at(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", strings.Join(r.path, "/"), err)
}

func (r *reader) folder(fd int, e Entry) error {
	dir := os.NewFile(uintptr(fd), "")
	defer dir.Close()
	if e.Depth == maxDepth {
		return r.at(ErrTooLarge)
	}
	names, err := dir.Readdirnames(0)
	if err != nil {
		return r.at(err)
	}
	slices.Sort(names)
	for err = r.write(e); err == nil && len(names) > 0; names = names[1:] {
		err = r.visit(fd, names[0], names[0])
	}
	return err
}

// file sends as many bytes as it has announced, whatever happens, so that a failure can follow them.
func (r *reader) file(fd int, e Entry) error {
	if e.Size > maxBytes {
		return r.at(ErrTooLarge)
	}
	if err := r.write(e); err != nil {
		return err
	}
	var failure error
	for left := e.Size; left > 0; {
		if r.out.Available() == 0 {
			if err := r.out.Flush(); err != nil {
				return cut(err)
			}
		}
		room := r.out.AvailableBuffer()[:min(left, int64(r.out.Available()))]
		if failure == nil {
			switch n, err := unix.Read(fd, room); {
			case errors.Is(err, unix.EINTR):
				continue
			case err != nil:
				failure = err
			case n == 0:
				failure = fmt.Errorf("it shrank while it was read: %w", io.ErrUnexpectedEOF)
			default:
				room = room[:n]
			}
		}
		_, _ = r.out.Write(room) // it is in the buffer already
		left -= int64(len(room))
	}
	return r.at(failure)
}
