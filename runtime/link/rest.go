package link

import (
	"io"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	// startUp is when a process first gives back: much of what its start touched is never needed again.
	startUp = time.Second
	// lull is how long a link must be quiet before it does so again. It is longer
	// than most gaps in an agent's turn, since the next request pays for the pages.
	lull = 10 * time.Second
)

// Resting returns a stream that has this process give memory back whenever it falls
// quiet. By itself Go keeps what a burst needed for minutes. At rest no timer runs.
func Resting(stream io.ReadWriteCloser) io.ReadWriteCloser {
	time.AfterFunc(startUp, giveBack)
	return &resting{ReadWriteCloser: stream, lull: lull, rest: giveBack}
}

func giveBack() {
	debug.FreeOSMemory()
	unmapProgram()
}

type resting struct {
	io.ReadWriteCloser
	lull  time.Duration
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
		time.AfterFunc(r.lull, r.look)
	}
	return n, err
}

func (r *resting) look() {
	if r.state.CompareAndSwap(quiet, atRest) {
		r.rest()
		return
	}
	r.state.Store(quiet)
	time.AfterFunc(r.lull, r.look)
}
