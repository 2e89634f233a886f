// Package logfile writes a gateway's log, rotates it, and reads it back.
package logfile

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"berth/journal/mask"
)

// maxSize is where the log is rotated. One earlier file is kept.
const maxSize = 5 << 20

func earlier(path string) string { return path + ".1" }

// rotating is a log file. A line that cannot be written is lost, and stops nothing.
type rotating struct {
	path  string
	limit int64

	mu   sync.Mutex
	file *os.File
	size int64
}

// Open returns a log whose lines pass through the masker that is in force.
func Open(path string, masker *atomic.Pointer[mask.Masker]) (log *slog.Logger, closeLog func()) {
	w := &rotating{path: path, limit: maxSize}
	return slog.New(slog.NewTextHandler(maskedLines{w, masker}, nil)), w.close
}

// maskedLines masks each write by itself, since a log writes a whole line at a time.
type maskedLines struct {
	to     io.Writer
	masker *atomic.Pointer[mask.Masker]
}

func (m maskedLines) Write(line []byte) (int, error) {
	if _, err := io.WriteString(m.to, m.masker.Load().Text(string(line))); err != nil {
		return 0, err
	}
	return len(line), nil
}

func (w *rotating) Write(line []byte) (n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.open(); err != nil {
		return 0, err
	}
	if w.size+int64(len(line)) > w.limit {
		w.file.Close()
		w.file = nil
		if err := errors.Join(os.Rename(w.path, earlier(w.path)), w.open()); err != nil {
			return 0, err
		}
	}
	n, err = w.file.Write(line)
	w.size += int64(n)
	return n, err
}

func (w *rotating) open() (err error) {
	if w.file != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(w.path), 0o700); err != nil {
		return err
	}
	if w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		w.size, err = w.file.Seek(0, io.SeekEnd)
	}
	return err
}

func (w *rotating) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.file.Close()
}
