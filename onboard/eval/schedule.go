package eval

import (
	"context"
	"errors"
	"sync"

	"berth/onboard/eval/results"
)

// An armPause stops one arm's trials. The other arms have providers and budgets of their own, and go on.
type armPause struct{ error }

func (p armPause) Unwrap() error { return p.error }

// schedule calls run for each key in order, at most parallel at a time. After an error it starts nothing more, or
// after an armPause nothing more of that arm. Calls that are under way finish, since their work is being paid for.
// It returns the first error that stopped all arms, or else the first pause.
func schedule(ctx context.Context, keys []results.Key, parallel int, run func(results.Key) error) error {
	q := &queue{keys: keys, paused: map[string]bool{}}
	var workers sync.WaitGroup
	for range min(parallel, len(keys)) {
		workers.Go(func() {
			for key, ok := q.next(ctx); ok; key, ok = q.next(ctx) {
				q.report(key, run(key))
			}
		})
	}
	workers.Wait()

	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case q.stop != nil:
		return q.stop
	}
	return q.pause
}

// A queue hands out the keys that are still to be run.
type queue struct {
	mu          sync.Mutex
	keys        []results.Key
	paused      map[string]bool // by arm
	pause, stop error
}

func (q *queue) next(ctx context.Context) (results.Key, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.keys) > 0 && q.stop == nil && ctx.Err() == nil {
		key := q.keys[0]
		q.keys = q.keys[1:]
		if !q.paused[key.Arm] {
			return key, true
		}
	}
	return results.Key{}, false
}

func (q *queue) report(key results.Key, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if pause, ok := errors.AsType[armPause](err); ok {
		q.paused[key.Arm] = true
		if q.pause == nil {
			q.pause = pause.error
		}
	} else if q.stop == nil {
		q.stop = err
	}
}
