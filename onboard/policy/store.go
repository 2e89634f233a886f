package policy

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"berth/journal"
)

// A store is one log of a sandbox's policy folder. Readers take no lock.
type store struct {
	path    string
	decoder journal.Decoder
}

func newStore(dir, name string, kinds ...journal.Kind) store {
	return store{filepath.Join(dir, name+".jsonl"), journal.NewDecoder(kinds...)}
}

// Path is the log's file.
func (s store) Path() string { return s.path }

// locked runs a change under the log's lock.
func (s store) locked(ctx context.Context, change func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	lock, err := journal.WaitLock(ctx, s.path+".lock")
	if err != nil {
		return err
	}
	defer lock.Unlock()
	return change()
}

// read returns the records of a log that has one kind. A missing log has none.
func read[T journal.Record](s store) (all []T, err error) {
	records, err := s.decoder.ReadLog(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, record := range records {
		all = append(all, record.(T))
	}
	return all, err
}
