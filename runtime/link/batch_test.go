package link

import (
	"bytes"
	"io"
	"net"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestWritesThatWaitGoTogetherAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		stream := Batched(ours)
		for _, word := range []string{"first", "second ", "third"} {
			_, err := io.WriteString(stream, word)
			require.NoError(t, err)
			synctest.Wait()
		}
		for _, want := range []string{"first", "second third"} {
			got := make([]byte, 100)
			n, err := theirs.Read(got)
			require.NoError(t, err)
			require.Equal(t, want, string(got[:n]))
		}
	})
}

func TestAWriterWaitsForRoomUntilTheStreamBreaks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		stream, written, failed := Batched(ours), 0, make(chan error)
		go func() {
			for {
				n, err := stream.Write(bytes.Repeat([]byte("x"), batchSize/4))
				if written += n; err != nil {
					failed <- err
					return
				}
			}
		}()
		synctest.Wait()
		require.LessOrEqual(t, written, 2*batchSize)
		theirs.Close()
		require.ErrorIs(t, <-failed, io.ErrClosedPipe)
	})
}
