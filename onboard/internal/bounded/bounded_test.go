package bounded

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestATailKeepsWholeCharactersOfTheEndAndSaysIfItDroppedAny(t *testing.T) {
	tail := &Tail{Limit: 6}
	fmt.Fprint(tail, "a€b\n")
	require.Equal(t, "a€b", tail.String())
	fmt.Fprint(tail, "cd")
	require.Equal(t, "...b\ncd", tail.String())
	fmt.Fprint(tail, "0123456789")
	require.Equal(t, "...456789", tail.String())
}

func TestReadAllTakesOneBytePastItsLimit(t *testing.T) {
	data, err := ReadAll(t.Context(), strings.NewReader("abcdef"), 3)
	require.NoError(t, err)
	require.Equal(t, "abcd", string(data))
}

func TestNoWaitOutlastsItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	fifo := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	_, err := Open(ctx, fifo)
	require.ErrorIs(t, err, context.Canceled)

	require.False(t, Pause(ctx, time.Hour))
	require.True(t, Pause(t.Context(), 0))

	silent, writer := io.Pipe()
	defer writer.Close()
	_, err = ReadAll(ctx, silent, 1)
	require.ErrorIs(t, err, context.Canceled)
	_, err = io.ReadAll(Reader(ctx, silent))
	require.ErrorIs(t, err, context.Canceled)
}
