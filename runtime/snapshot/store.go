package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"berth/journal"
	"berth/journal/home"
)

const (
	chunkSize = 1 << 20
	// maxObject leaves room for the page that lists the chunks of the largest file.
	maxObject = 8 << 20
	// A pack ends at either of these, which keep its index small and its rewriting short.
	packBytes   = 256 << 20
	packObjects = 50_000
	workers     = 4
)

// A packIndex lists the objects of a pack, which is their zstd frames end to end.
// It is written last, so a pack that has one is whole.
type packIndex struct {
	Digests []Digest `json:"digests"`
	Lengths []int32  `json:"lengths"` // as stored
	Sizes   []int32  `json:"sizes"`
}

func (packIndex) Format() (string, int) { return "pack", 1 }

type pack struct {
	packIndex
	id   string
	file *os.File
	end  int64
}

type place struct {
	pack         *pack
	offset       int64
	length, size int32
}

// A Store is a folder of objects and of the snapshots that name them. It is open
// to one process at a time.
type Store struct {
	dir     string
	lock    *journal.Lock
	decoder journal.Decoder
	zip     *zstd.Encoder
	unzip   *zstd.Decoder

	mu      sync.Mutex
	objects map[Digest]place
	packs   []*pack
	writing *pack
	sealing sync.WaitGroup
	broken  error // the first failure to seal a pack
	// damage is why some pack could not be read. Its objects count as missing.
	damage error
	// littered says that a killed or failed writer may have left objects that nothing names.
	littered, marked bool
}

func kinds() []journal.Kind {
	return []journal.Kind{journal.KindOf[packIndex](), journal.KindOf[page](), journal.KindOf[Snapshot]()}
}

// Open waits for the lock at a path, and then opens the store in a folder, which need not exist.
func Open(ctx context.Context, dir, lock string) (*Store, error) {
	return open(ctx, dir, lock, kinds()...)
}

func open(ctx context.Context, dir, lock string, kinds ...journal.Kind) (s *Store, err error) {
	s = &Store{dir: dir, decoder: journal.NewDecoder(kinds...), objects: map[Digest]place{}}
	// Neither can fail with these options. Each object has its digest, so a frame needs no checksum.
	s.zip, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(workers), zstd.WithWindowSize(chunkSize))
	s.unzip, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxObject), zstd.WithDecoderConcurrency(workers))
	if s.lock, err = journal.WaitLock(ctx, lock); err != nil {
		return nil, err
	}
	if err := s.loadPacks(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) packPath(id, extension string) string {
	return filepath.Join(s.dir, "packs", id+extension)
}

func (s *Store) litterMark() string { return filepath.Join(s.dir, "writing") }

func (s *Store) loadPacks() error {
	_, unmarked := os.Lstat(s.litterMark())
	s.littered = unmarked == nil
	files, err := journal.Names(filepath.Join(s.dir, "packs"))
	for _, file := range files {
		id, isIndex := strings.CutSuffix(file, ".json")
		if !isIndex {
			continue
		}
		record, err := s.decoder.ReadDocument(s.packPath(id, ".json"))
		index, ok := record.(packIndex)
		if err == nil && (!ok || len(index.Lengths) != len(index.Digests) || len(index.Sizes) != len(index.Digests)) {
			err = &journal.DamagedError{Path: s.packPath(id, ".json"), Err: errors.New("it is not the index of a pack")}
		}
		if errors.Is(err, journal.ErrNewer) {
			return err
		}
		p := &pack{id: id}
		for i := 0; err == nil && i < len(index.Digests); i++ {
			p.end += int64(index.Lengths[i])
		}
		// A new snapshot must not lean on a pack that is plainly not there.
		if info, statErr := os.Stat(s.packPath(id, ".pack")); err == nil && (statErr != nil || info.Size() != p.end) {
			err = &journal.DamagedError{Path: s.packPath(id, ".pack"), Err: cmp.Or(statErr, errors.New("it has the wrong length"))}
		}
		if s.damage = cmp.Or(s.damage, err); err == nil {
			p.end, s.packs = 0, append(s.packs, p)
			for i, digest := range index.Digests {
				s.note(p, digest, index.Lengths[i], index.Sizes[i])
			}
		}
	}
	return err
}

func (s *Store) note(p *pack, digest Digest, length, size int32) {
	s.objects[digest] = place{p, p.end, length, size}
	p.Digests, p.Lengths, p.Sizes, p.end = append(p.Digests, digest), append(p.Lengths, length), append(p.Sizes, size), p.end+int64(length)
}

// Close releases the store. What was put and is not named by a snapshot may go.
func (s *Store) Close() {
	s.sealing.Wait()
	for _, p := range s.packs {
		p.file.Close()
	}
	s.unzip.Close()
	s.lock.Unlock()
}

func (s *Store) find(digest Digest) (at place, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, found = s.objects[digest]
	return at, found
}

// put stores an object unless it is there. scratch is room for the frame, and is returned for the next.
func (s *Store) put(data, scratch []byte) (Digest, []byte, error) {
	digest := Digest(sha256.Sum256(data))
	if _, found := s.find(digest); found {
		return digest, scratch, nil
	}
	scratch = s.zip.EncodeAll(data, scratch[:0])
	return digest, scratch, s.add(digest, scratch, len(data), false)
}

// add appends a frame to the pack that is being written. With again, it does so for an object that is in another.
func (s *Store) add(digest Digest, frame []byte, size int, again bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, found := s.objects[digest]; found && !again {
		return nil
	}
	if s.writing == nil {
		if err := s.beginPack(); err != nil {
			return err
		}
	}
	p := s.writing
	if _, err := p.file.WriteAt(frame, p.end); err != nil {
		return &journal.WriteError{Path: p.file.Name(), Err: errors.Unwrap(err)}
	}
	if s.note(p, digest, int32(len(frame)), int32(size)); p.end >= packBytes || len(p.Digests) >= packObjects {
		s.seal()
	}
	return nil
}

func (s *Store) mark() (err error) {
	if !s.marked {
		err = journal.WriteFile(s.litterMark(), nil)
		s.marked = err == nil
	}
	return err
}

func (s *Store) beginPack() (err error) {
	p := &pack{id: home.NewID()}
	path := s.packPath(p.id, ".pack")
	if err := cmp.Or(s.mark(), journal.MakeDir(filepath.Dir(path))); err != nil {
		return err
	}
	if p.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return &journal.WriteError{Path: path, Err: errors.Unwrap(err)}
	}
	s.writing, s.packs = p, append(s.packs, p)
	return nil
}

// seal ends the pack that is being written. It reaches the disk while the next is filled.
func (s *Store) seal() {
	p := s.writing
	if s.writing = nil; p == nil {
		return
	}
	s.sealing.Go(func() {
		err := p.file.Sync()
		if err != nil {
			err = &journal.WriteError{Path: p.file.Name(), Err: errors.Unwrap(err)}
		} else {
			err = journal.WriteDocument(s.packPath(p.id, ".json"), p.packIndex)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.broken = cmp.Or(s.broken, err)
	})
}

// flush returns once every object is on disk.
func (s *Store) flush() error {
	s.mu.Lock()
	s.seal()
	s.mu.Unlock()
	s.sealing.Wait()
	return s.broken
}

func (s *Store) missing(digest Digest) error {
	return cmp.Or(s.damage, error(&journal.DamagedError{Path: s.dir, Err: fmt.Errorf("the object %.12s is missing", digest)}))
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
	if scratch = append(scratch[:0], make([]byte, at.length)...); err == nil {
		_, err = at.pack.file.ReadAt(scratch, at.offset)
	}
	if err != nil {
		err = &journal.DamagedError{Path: s.packPath(at.pack.id, ".pack"), Err: err}
	}
	return scratch, at, err
}

// get appends an object to into, once it has proved to be the one that was asked for.
func (s *Store) get(digest Digest, into, scratch []byte) (_, _ []byte, err error) {
	scratch, at, err := s.frame(digest, scratch)
	if err != nil {
		return into, scratch, err
	}
	// The decoder's limit counts what its buffer holds already.
	data, err := s.unzip.DecodeAll(scratch, into[len(into):])
	if err != nil || len(data) != int(at.size) || sha256.Sum256(data) != digest {
		return into, scratch, &journal.DamagedError{Path: s.packPath(at.pack.id, ".pack"), Err: fmt.Errorf("the object %.12s does not match its digest", digest)}
	}
	return append(into, data...), scratch, nil
}

// A Blob is any bytes in a store, as the digests of their chunks.
type Blob []Digest

// Put stores bytes.
func (s *Store) Put(data []byte) (blob Blob, err error) {
	for ; len(data) > 0 && err == nil; data = data[min(len(data), chunkSize):] {
		var digest Digest
		digest, _, err = s.put(data[:min(len(data), chunkSize)], nil)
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
