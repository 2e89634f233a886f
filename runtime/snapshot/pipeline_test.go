package snapshot

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnInterruptedPipelineFinishesNoBatchAfterOneThatItDropped(t *testing.T) {
	for range 500 {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		var finished []int
		err := pipeline(ctx, func(add func(step) (*batch, error)) (err error) {
			for i := 0; i < 8 && err == nil; i++ {
				_, err = add(step{size: chunkSize + i})
			}
			return err
		}, func(*batch) error { return nil }, func(b *batch) error {
			finished = append(finished, b.steps[0].size-chunkSize)
			return nil
		})
		require.ErrorIs(t, err, context.Canceled)
		require.True(t, slices.Equal([]int{0, 1, 2, 3, 4, 5, 6, 7}[:len(finished)], finished), finished)
	}
}
