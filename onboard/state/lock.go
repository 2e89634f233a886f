package state

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"berth/journal"
	"berth/onboard/fault"
)

// A Lock is the right to start, stop or change one sandbox.
type Lock struct {
	*journal.Lock
	Path   string
	signed bool
	queue  *journal.Lock // of background work
}

// Lock takes a name's lock, and waits up to wait for another run to release it.
func (store Store) Lock(ctx context.Context, name string, wait time.Duration) (*Lock, error) {
	if err := store.Home.Make(); err != nil {
		return nil, err
	}
	path := store.Home.NameLock(name)
	lock, err := journal.TryLock(path)
	if lock == nil && err == nil {
		lock, err = store.afterUnaskedWork(ctx, name)
	}
	if lock == nil && err == nil && wait > 0 {
		limited, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		lock, err = journal.WaitLock(limited, path)
		if limited.Err() != nil && ctx.Err() == nil {
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	if lock == nil {
		holder, _ := journal.ReadFile(path)
		return nil, &fault.BusyError{
			Holder: cmp.Or(fmt.Sprintf("%.200s", strings.TrimSpace(string(holder))), "another run of Berth"),
		}
	}
	if err := store.claimName(ctx, name); err != nil {
		lock.Unlock()
		return nil, err
	}
	return &Lock{Lock: lock, Path: path}, nil
}

// LockPublished takes and signs the lock of a name that has to have a sandbox, and then loads that sandbox.
func (store Store) LockPublished(
	ctx context.Context, name string, wait time.Duration, work string,
) (*Lock, Sandbox, error) {
	if s, err := store.LoadKnown(name); err != nil { // A mistyped name must not leave a lock's file behind.
		return nil, s, err
	}
	lock, err := store.Lock(ctx, name, wait)
	if err != nil {
		return nil, Sandbox{}, err
	}
	lock.Sign(work)

	s, err := store.LoadPublished(name)
	if err != nil {
		lock.Release()
		return nil, s, err
	}
	return lock, s, nil
}

// Sign tells other runs who the holder is. The text is for people: the flock
// alone decides, and a run that changes nothing does not sign.
func (l *Lock) Sign(work string) {
	l.signed = true
	_ = os.WriteFile(l.Path, fmt.Appendf(nil, "%s, in process %d\n", work, os.Getpid()), 0o600)
}

// Release gives the lock up. A nil Lock is released already.
func (l *Lock) Release() {
	if l == nil {
		return
	}
	if l.signed {
		_ = os.Truncate(l.Path, 0)
	}
	l.Unlock()
	if l.queue != nil {
		l.queue.Unlock()
	}
}

// LockInBackground takes a name's lock as soon as it is free, or gives up with ctx. It is for work that no person asked
// for: a checkpoint, or a watcher's restart. Such holders wait for each other, and a command waits for them.
func (store Store) LockInBackground(ctx context.Context, name string) (*Lock, error) {
	path := store.Home.NameLock(name)
	for {
		queue, err := journal.WaitLock(ctx, store.Home.CheckpointLock(name))
		if err != nil {
			return nil, err
		}
		held, err := journal.TryLock(path)
		if held != nil {
			lock := &Lock{Lock: held, Path: path, queue: queue}
			if err := store.claimName(ctx, name); err != nil {
				lock.Release()
				return nil, err
			}
			return lock, nil
		}

		// Wait outside the queue, or other commands would wait too instead of saying who has the name.
		queue.Unlock()
		if err == nil {
			held, err = journal.WaitLock(ctx, path)
		}
		if err != nil {
			return nil, err
		}
		held.Unlock()
	}
}

// AutostartLock is a lock that the service holds for as long as it may hold the name's.
func (store Store) AutostartLock(name string) string {
	return filepath.Join(store.Home.Autostart(), "turns", name)
}

// afterUnaskedWork tries a busy name's lock again once the autostart service and background work have let go of it.
// Nobody asked them to take it, so they must not make a person's command fail.
func (store Store) afterUnaskedWork(ctx context.Context, name string) (*journal.Lock, error) {
	limited, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for _, path := range []string{store.AutostartLock(name), store.Home.CheckpointLock(name)} {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		if turn, err := journal.WaitLock(limited, path); err == nil {
			defer turn.Unlock() // both are held until the name's lock has been tried
		}
	}
	return journal.TryLock(store.Home.NameLock(name))
}
