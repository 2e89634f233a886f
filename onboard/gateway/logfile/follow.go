package logfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Copy writes the log at path to out, oldest line first. With follow it goes
// on, across rotations, until ctx ends.
func Copy(ctx context.Context, out io.Writer, path string, follow bool) error {
	var changes <-chan fsnotify.Event
	var overflows <-chan error // unread, one would stop the watcher
	var retry <-chan time.Time
	if follow {
		watcher, err := fsnotify.NewWatcher()
		if err == nil {
			defer watcher.Close()
			changes, overflows, err = watcher.Events, watcher.Errors, watcher.Add(filepath.Dir(path))
		}
		if err != nil { // no gateway has run yet, or the kernel has no watch to spare
			ticker := time.NewTicker(500 * time.Millisecond)
			defer ticker.Stop()
			retry = ticker.C
		}
	}
	var t tail
	defer func() { t.file.Close() }()
	for {
		if err := t.advance(out, path); err != nil || !follow {
			return err
		}
		select {
		case <-changes:
		case <-overflows:
		case <-retry:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// tail is the file that is being followed.
type tail struct{ file *os.File }

// advance copies the rest of the file, and then each that has taken its place.
// The log may have been rotated twice meanwhile, so the earlier file may be new too.
func (t *tail) advance(out io.Writer, path string) error {
	// In this order, a rotation between the two gives one file twice, and skips none.
	latest, latestErr := os.Open(path)
	before, beforeErr := os.Open(earlier(path))
	defer func() {
		for _, file := range []*os.File{before, latest} {
			if file != t.file {
				file.Close()
			}
		}
	}()
	for _, err := range []error{latestErr, beforeErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	files := []*os.File{t.file, before, latest}
	if sameFile(t.file, latest) {
		files = files[:1]
	}
	for _, file := range files {
		if file == nil {
			continue
		}
		if !sameFile(t.file, file) {
			t.file.Close()
			t.file = file
		}
		if _, err := io.Copy(out, t.file); err != nil {
			return err
		}
	}
	return nil
}

func sameFile(a, b *os.File) bool {
	x, errA := a.Stat()
	y, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(x, y)
}
