package logfile

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// smallLog has room for two lines in a file.
func smallLog(t *testing.T, path string) (write func(numbers ...int)) {
	w := &rotating{path: path, limit: 4}
	t.Cleanup(w.close)
	return func(numbers ...int) {
		for _, n := range numbers {
			_, err := fmt.Fprintln(w, n)
			require.NoError(t, err)
		}
	}
}

func TestTheLogKeepsOneEarlierFileAcrossRestarts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "demo", "gateway.log")
	copied := func() string {
		var out strings.Builder
		require.NoError(t, Copy(t.Context(), &out, path, false))
		return out.String()
	}
	assert.Empty(t, copied())
	smallLog(t, path)(1, 2, 3)
	assert.Equal(t, "1\n2\n3\n", copied())
	smallLog(t, path)(4, 5)
	assert.Equal(t, "3\n4\n5\n", copied())
}

// follow returns what reads the next n lines. Between calls the follower is held up.
func follow(t *testing.T, path string) (next func(n int) string) {
	out, ended := make(lines), make(chan error)
	go func() { ended <- Copy(t.Context(), out, path, true) }()
	t.Cleanup(func() {
		select {
		case extra := <-out:
			t.Errorf("it went on with %q", extra)
		case err := <-ended:
			assert.ErrorIs(t, err, context.Canceled)
		}
	})
	return func(n int) (text string) {
		for strings.Count(text, "\n") < n {
			text += <-out
		}
		return text
	}
}

func TestFollowingBeginsBeforeThereIsALogAndCrossesRotations(t *testing.T) {
	path := filepath.Join(t.TempDir(), "demo", "gateway.log")
	next, write := follow(t, path), smallLog(t, path)
	for n := range 9 {
		write(n)
		assert.Equal(t, fmt.Sprintln(n), next(1))
	}
}

func TestAFollowerThatFallsBehindSkipsNoFileThatIsLeft(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gateway.log")
	write := smallLog(t, path)
	write(1)
	var out strings.Builder
	var follower tail
	defer func() { follower.file.Close() }()
	require.NoError(t, follower.advance(&out, path))
	write(2, 3, 4, 5)
	require.NoError(t, follower.advance(&out, path))
	assert.Equal(t, "1\n2\n3\n4\n5\n", out.String())
}

// lines gives each write to whoever receives it, and waits for that.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}
