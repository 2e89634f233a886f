package link

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAStreamRestsOnceAfterEachBurstAndNeverDuringOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		var rests atomic.Int32
		go func() {
			_, _ = io.Copy(io.Discard, &resting{ReadWriteCloser: ours, rest: func() { rests.Add(1) }})
		}()
		for burst := range int32(3) {
			for range 20 {
				_, err := theirs.Write([]byte("x"))
				require.NoError(t, err)
				time.Sleep(lull * 9 / 10)
			}
			require.Equal(t, burst, rests.Load())
			time.Sleep(time.Hour)
			require.Equal(t, burst+1, rests.Load())
		}
		theirs.Close()
	})
}
