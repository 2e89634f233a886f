package bounded

import (
	"context"
	"time"
)

// Pause reports whether the time passed before ctx ended.
func Pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return ctx.Err() == nil
}
