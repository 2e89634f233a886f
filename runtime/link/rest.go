package link

import (
	"io"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// lull is how long a link must be quiet before memory is given back. It is longer than most gaps in an agent's turn.
const lull = 10 * time.Second

// Resting returns a stream that has this process give back its unused heap whenever the stream falls quiet. By itself
// Go keeps what a burst needed for minutes. At rest no timer runs.
func Resting(stream io.ReadWriteCloser) io.ReadWriteCloser {
	return &resting{ReadWriteCloser: stream, rest: debug.FreeOSMemory}
}

type resting struct {
	io.ReadWriteCloser
	rest  func()
	state atomic.Int32
}

// The states of a resting stream. A timer runs in all but the first.
const (
	atRest int32 = iota
	heard
	quiet
)

// Read alone is watched, since a link's writes are answered.
func (r *resting) Read(p []byte) (int, error) {
	n, err := r.ReadWriteCloser.Read(p)
	if r.state.Swap(heard) == atRest {
		time.AfterFunc(lull, r.look)
	}
	return n, err
}

func (r *resting) look() {
	if r.state.CompareAndSwap(quiet, atRest) {
		r.rest()
		return
	}
	r.state.Store(quiet)
	time.AfterFunc(lull, r.look)
}
