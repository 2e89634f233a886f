package link

import (
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

// An idleChannel sends nothing, until it is closed.
type idleChannel struct {
	ssh.Channel
	ended chan struct{}
}

func (c idleChannel) Read([]byte) (int, error) {
	<-c.ended
	return 0, io.EOF
}

func (idleChannel) Close() error { return nil }

func TestAnEndedConnectionIsNotKeptUntilItsDeadline(t *testing.T) {
	const connections = 5000
	for _, guestFirst := range []bool{true, false} {
		before := OwnFootprint().Heap
		for range connections {
			channel := idleChannel{ended: make(chan struct{})}
			conn := withReadDeadline(channel)
			require.NoError(t, conn.SetReadDeadline(time.Now().Add(time.Hour)))
			if guestFirst {
				close(channel.ended)
				_, _ = io.Copy(io.Discard, conn)
			}
			require.NoError(t, conn.Close())
			if !guestFirst {
				close(channel.ended)
				runtime.Gosched()
			}
		}
		require.Less(t, OwnFootprint().Heap, before+connections*200)
	}
}
