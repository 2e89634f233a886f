package snapshot

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"

	"berth/journal"
)

func (s *Store) find(digest Digest) (at place, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, found = s.objects[digest]
	return at, found
}

// scratch is room that is used again for the next object.
type scratch struct{ frame, data []byte }

// put stores an object unless it is there.
func (s *Store) put(data []byte, room *scratch) (Digest, error) {
	digest := Digest(sha256.Sum256(data))
	spoilt, whole := s.holds(digest, data, room)
	if whole {
		return digest, nil
	}
	room.frame = compress(data, room.frame[:0])
	return digest, s.add(digest, room.frame, len(data), spoilt)
}

// holds reads an old object back, so that a new snapshot never leans on one that
// the disk has spoilt. It returns the pack of such a one, whose place a new copy takes.
func (s *Store) holds(digest Digest, data []byte, room *scratch) (spoilt *pack, whole bool) {
	at, found := s.find(digest)
	if !found || at.pack.fresh {
		return nil, found
	}
	var err error
	if room.frame, _, err = s.frame(digest, room.frame); err == nil {
		room.data, err = decompress(room.frame, slices.Grow(room.data[:0], len(data)+decoderSlack))
	}
	if err != nil || int(at.size) != len(data) || !bytes.Equal(room.data, data) {
		return at.pack, false
	}
	return nil, true
}

func (s *Store) missing(digest Digest) error {
	return cmp.Or(s.damage, error(&journal.DamagedError{
		Path: s.dir, Err: fmt.Errorf("the object %.12s is missing", digest),
	}))
}

// frame returns an object as it is stored, in scratch if that has the room.
func (s *Store) frame(digest Digest, scratch []byte) (_ []byte, at place, err error) {
	s.mu.Lock()
	at, found := s.objects[digest]
	if found && at.pack.file == nil {
		at.pack.file, err = os.Open(s.packPath(at.pack.id, ".pack"))
	}
	s.mu.Unlock()
	if !found || at.length < 0 || at.length > 2*maxObject {
		return scratch, at, s.missing(digest)
	}
	if scratch = slices.Grow(scratch[:0], int(at.length))[:at.length]; err == nil {
		_, err = at.pack.file.ReadAt(scratch, at.offset)
	}
	if err != nil {
		err = &journal.DamagedError{Path: s.packPath(at.pack.id, ".pack"), Err: err}
	}
	return scratch, at, err
}

// get appends an object to into, once it has proved to be the one that was asked for.
func (s *Store) get(digest Digest, into, scratch []byte) (_, _ []byte, err error) {
	defer func() {
		if err != nil {
			s.spoilt.Store(true)
		}
	}()
	scratch, at, err := s.frame(digest, scratch)
	if err != nil {
		return into, scratch, err
	}
	// The decoder's limit counts what its buffer holds already.
	data, err := decompress(scratch, into[len(into):])
	if err != nil || len(data) != int(at.size) || sha256.Sum256(data) != digest {
		return into, scratch, &journal.DamagedError{
			Path: s.packPath(at.pack.id, ".pack"),
			Err:  fmt.Errorf("the object %.12s does not match its digest", digest),
		}
	}
	return append(into, data...), scratch, nil
}

// A Blob is any bytes in a store, as the digests of their chunks.
type Blob []Digest

// Put stores bytes.
func (s *Store) Put(data []byte) (blob Blob, err error) {
	for ; len(data) > 0 && err == nil; data = data[min(len(data), chunkSize):] {
		var digest Digest
		digest, err = s.put(data[:min(len(data), chunkSize)], new(scratch))
		blob = append(blob, digest)
	}
	return blob, err
}

// Get returns what Put stored, or a file's content, if that is at most limit bytes.
func (s *Store) Get(blob Blob, limit int) (data []byte, err error) {
	for _, digest := range blob {
		if data, _, err = s.get(digest, data, nil); err != nil {
			return nil, err
		}
		if len(data) > limit {
			return nil, invalid("a part of it is larger than the limit of %d bytes", limit)
		}
	}
	return data, nil
}
