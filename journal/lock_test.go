package journal

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALockAdmitsOneGoroutineAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "locks", "demo")
	var inside atomic.Int32
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			lock, err := WaitLock(t.Context(), path)
			if err != nil {
				t.Error(err)
				return
			}
			defer lock.Unlock()
			assert.EqualValues(t, 1, inside.Add(1))
			second, err := TryLock(path)
			assert.True(t, second == nil && err == nil, "a second holder got %v, %v", second, err)
			inside.Add(-1)
		})
	}
	all.Wait()
	assert.FileExists(t, path)
}

func TestWaitLockGivesUpWithItsContextAndKeepsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "demo")
	held, err := TryLock(path)
	require.NoError(t, err)
	cause := errors.New("out of patience")
	ctx, cancel := context.WithTimeoutCause(t.Context(), time.Millisecond, cause)
	defer cancel()
	_, err = WaitLock(ctx, path)
	require.ErrorIs(t, err, cause)

	held.Unlock()
	next, err := WaitLock(t.Context(), path)
	require.NoError(t, err)
	next.Unlock()
}
