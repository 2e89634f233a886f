package trial

import (
	"context"
	"errors"
	"fmt"
	"time"

	"berth/journal"
	"berth/onboard/destroy"
	"berth/onboard/state"
)

// destroyTimeout bounds the removal of a sandbox, which goes on after an interruption.
const destroyTimeout = 2 * time.Minute

// A slot is a sandbox's name, leased to one trial. Names are used again, since the file of a lock is never deleted.
type slot struct {
	store state.Store
	name  string
	lease *journal.Lock
}

func slotName(n int) string { return fmt.Sprint("trial-", n) }

// takeSlot leases the first free name, and clears it of what a killed eval has left.
func takeSlot(ctx context.Context, store state.Store) (slot, error) {
	if err := store.Home.Make(); err != nil {
		return slot{}, err
	}
	for n := 0; ; n++ {
		s, leased, err := lease(store, slotName(n))
		if err != nil {
			return s, err
		}
		if !leased {
			continue
		}
		if store.Home.HasUsed(s.name) {
			if err = s.clear(ctx); err != nil {
				s.lease.Unlock()
			}
		}
		return s, err
	}
}

func lease(store state.Store, name string) (s slot, leased bool, err error) {
	lock, err := journal.TryLock(store.Home.LeaseLock(name))
	return slot{store, name, lock}, lock != nil, err
}

// clear destroys the slot's sandbox, if there is anything of one.
func (s slot) clear(ctx context.Context) error {
	if traces, err := s.store.Home.HasTraces(s.name); err == nil && !traces {
		if recorded, err := s.store.Load(s.name); err == nil && !recorded.Known() {
			return nil // Destroy would search every engine for a name that has no record.
		}
	}
	request := destroy.Request{Name: s.name, Discard: true, Wait: destroyTimeout}
	if failure := destroy.Run(ctx, s.store, request).Error; failure != nil {
		return failure
	}
	return nil
}

// release clears the slot and frees it. If it cannot be cleared now, the next trial or sweep does that.
func (s slot) release(ctx context.Context) error {
	defer s.lease.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), destroyTimeout)
	defer cancel()
	return s.clear(ctx)
}

// Leftovers returns the names of the sandboxes that no running eval has.
func Leftovers(store state.Store) (names []string, err error) {
	err = eachLeftover(store, func(s slot) error {
		names = append(names, s.name)
		return nil
	})
	return names, err
}

// Sweep destroys the sandboxes that killed evals have left. Those of evals that are running stay.
func Sweep(ctx context.Context, store state.Store) error {
	return eachLeftover(store, func(s slot) error { return s.clear(ctx) })
}

func eachLeftover(store state.Store, visit func(slot) error) error {
	names, err := store.AllNames()
	for _, name := range names {
		s, leased, leaseErr := lease(store, name)
		err = errors.Join(err, leaseErr)
		if leased {
			err = errors.Join(err, visit(s))
			s.lease.Unlock()
		}
	}
	return err
}
