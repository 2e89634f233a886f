package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A writer makes the files of a tree that arrives. Each is made new, in a folder
// that it has just made itself, so there is no link to follow.
type writer struct {
	Conn
	roots map[string]string
	// stage, if set, is the folder in each root to write into. Its own entries stay
	// writable, since a folder that is not cannot be moved: activate gives them their modes.
	stage string
	order order
	open  []openFolder
}

type openFolder struct {
	Entry
	fd int
}

// receive reads to the tree's end even after a failure, which the sender could not be told of sooner.
func (w *writer) receive() (failure error) {
	defer func() { failure = cmp.Or(failure, w.leave(0)) }()
	for {
		e, err := w.read()
		if err == nil && e.Kind == ended {
			return failure
		}
		if err == nil {
			err = w.order.next(e)
		}
		if err != nil {
			return cmp.Or(failure, err)
		}
		left := e.Size
		if failure == nil {
			if failure = cmp.Or(w.leave(e.Depth), w.make(e, &left)); failure != nil {
				failure = fmt.Errorf("%s: %w", w.order.path(), failure)
			}
		}
		if _, err := w.in.Discard(int(left)); err != nil {
			return cut(err)
		}
	}
}

func (w *writer) make(e Entry, left *int64) error {
	if e.Depth == 0 {
		dir, known := w.roots[string(e.Name)]
		if !known {
			return errors.New("there is no such folder here")
		}
		if w.stage != "" {
			if info, err := os.Stat(dir); err == nil && info.Mode()&0o700 != 0o700 {
				_ = os.Chmod(dir, info.Mode()|0o700) // if that matters, what follows fails
			}
			dir = filepath.Join(dir, w.stage, incoming)
			if err := errors.Join(unix.Mkdir(filepath.Dir(dir), 0o700), unix.Mkdir(dir, 0o700)); err != nil {
				return err
			}
		}
		return w.enter(unix.AT_FDCWD, dir, e)
	}
	if e.Depth > len(w.open) {
		return ErrInvalid
	}
	parent, name := w.open[e.Depth-1].fd, string(e.Name)
	switch e.Kind {
	case Folder:
		if err := unix.Mkdirat(parent, name, 0o700); err != nil {
			return err
		}
		return w.enter(parent, name, e)
	case Link:
		return cmp.Or(unix.Symlinkat(string(e.Target), parent, name), setTime(parent, name, e))
	}
	fd, err := unix.Openat(parent, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(w.fill(fd, left), unix.Fchmod(fd, e.Mode), unix.Close(fd), setTime(parent, name, e))
}

func (w *writer) fill(fd int, left *int64) error {
	for *left > 0 {
		if _, err := w.in.Peek(1); err != nil {
			return cut(err)
		}
		data, _ := w.in.Peek(int(min(*left, int64(w.in.Buffered()))))
		n, err := unix.Write(fd, data)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		n, _ = w.in.Discard(max(n, 0))
		*left -= int64(n)
	}
	return nil
}

func (w *writer) enter(parent int, name string, e Entry) error {
	fd, err := unix.Openat(parent, name, noFollow|unix.O_DIRECTORY, 0)
	if err == nil {
		w.open = append(w.open, openFolder{e, fd})
	}
	return err
}

// leave closes the folders from a depth down. Only now can each have its mode and time.
func (w *writer) leave(depth int) (err error) {
	for ; len(w.open) > depth; w.open = w.open[:len(w.open)-1] {
		f := w.open[len(w.open)-1]
		if w.stage == "" || f.Depth > 1 {
			err = cmp.Or(err, setTime(f.fd, ".", f.Entry), unix.Fchmod(f.fd, f.restoredMode()))
		}
		unix.Close(f.fd)
	}
	return err
}

func setTime(parent int, name string, e Entry) error {
	t := unix.Timespec{Sec: e.Sec, Nsec: e.Nsec}
	return unix.UtimesNanoAt(parent, name, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
}
