package link

import (
	"bufio"
	"io"
	"sync"
)

// batchSize is how much may wait in each direction.
const batchSize = 256 << 10

// Batched returns a stream that joins the writes made while an earlier one is under
// way, and delays none. Through an engine each write wakes three processes, and SSH
// makes one for every packet. Close drops what still waits, as a link that ends may.
func Batched(stream io.ReadWriteCloser) io.ReadWriteCloser {
	b := &batched{Reader: bufio.NewReaderSize(stream, batchSize), Closer: stream, out: stream}
	b.room.L = &b.mu
	return b
}

type batched struct {
	io.Reader
	io.Closer
	out io.Writer

	mu             sync.Mutex
	room           sync.Cond
	waiting, spare []byte
	sending        bool
	err            error
}

// Write returns the error of an earlier write, after which nothing more is sent.
func (b *batched) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.err == nil && len(b.waiting) >= batchSize {
		b.room.Wait()
	}
	if b.err != nil {
		return 0, b.err
	}
	if b.waiting = append(b.waiting, p...); !b.sending {
		b.sending = true
		go b.send()
	}
	return len(p), nil
}

func (b *batched) send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.err == nil && len(b.waiting) > 0 {
		batch := b.waiting
		b.waiting = b.spare[:0]
		b.room.Broadcast()
		b.mu.Unlock()
		_, err := b.out.Write(batch)
		b.mu.Lock()
		b.spare, b.err = batch, err
	}
	if b.sending = false; b.err != nil {
		b.room.Broadcast()
		_ = b.Close() // so that the reader learns of it too
	}
}
