package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/klauspost/compress/zstd"

	"berth/journal"
)

// A bundle is a record and the objects that it names, as one file: the record as
// a line of a journal, then each object as its length in four bytes, its digest
// and its zstd frame, and last a length of zero.
const maxHead = 16 << 20

// Contents are what a bundle's record names.
type Contents struct {
	Trees []Tree
	Blobs []Blob
}

// Export writes a bundle. It checks each object, so that damage is not handed on.
func (s *Store) Export(ctx context.Context, w io.Writer, head journal.Record, contents Contents) error {
	wanted, err := s.objectsOf(contents)
	if err != nil {
		return err
	}
	line, err := journal.Encode(head)
	if err != nil {
		return err
	}
	if len(line) > maxHead || crowded(line) {
		return fmt.Errorf("its record is larger than the limit of %d MiB or %d values", maxHead>>20, maxValues)
	}
	out := bufio.NewWriterSize(w, wireBuffer)
	_, err = out.Write(line)
	// In the order of the disk, which is also one order for one store.
	digests := slices.SortedFunc(maps.Keys(wanted), func(a, b Digest) int {
		return cmp.Or(cmp.Compare(s.objects[a].pack.id, s.objects[b].pack.id),
			cmp.Compare(s.objects[a].offset, s.objects[b].offset))
	})
	var data, frame []byte
	for i := 0; i < len(digests) && err == nil; i++ {
		if data, frame, err = s.get(digests[i], data[:0], frame); err == nil {
			// the next write reports it
			_, _ = out.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(frame))), digests[i][:]...))
			_, err = out.Write(frame)
		}
		err = cmp.Or(err, context.Cause(ctx))
	}
	if err != nil {
		return err
	}
	_, err = out.Write(make([]byte, 4))
	return cmp.Or(err, out.Flush())
}

func (s *Store) objectsOf(contents Contents) (map[Digest]bool, error) {
	set := map[Digest]bool{}
	for _, tree := range contents.Trees {
		if err := s.reach(tree, set); err != nil {
			return nil, err
		}
	}
	for _, digest := range slices.Concat(contents.Blobs...) {
		if _, set[digest] = s.find(digest); !set[digest] {
			return nil, s.missing(digest)
		}
	}
	return set, nil
}

// Import reads a bundle whose record is a T, and validates all of it. Every fault
// of the bundle is an ErrInvalid or a journal.ErrNewer. Nothing names its objects yet.
func Import[T journal.Record](
	ctx context.Context, s *Store, r io.Reader, contentsOf func(T) Contents,
) (head T, err error) {
	s.littered = true // it may hold more than its record names
	in := bufio.NewReaderSize(r, wireBuffer)
	line, err := readHead(in)
	if err != nil {
		return head, err
	}
	record, err := journal.NewDecoder(journal.KindOf[T]()).Decode(line)
	if errors.Is(err, journal.ErrNewer) {
		return head, err
	} else if err != nil {
		return head, invalid("%.200s", err)
	}
	head, _ = record.(T)
	most, err := contentsOf(head).allowance()
	if err != nil {
		return head, err
	}
	brought, err := s.readObjects(ctx, in, most)
	if err != nil {
		return head, err
	}
	named, err := s.objectsOf(contentsOf(head))
	if damaged, ok := errors.AsType[*journal.DamagedError](err); ok && !errors.Is(err, journal.ErrNewer) {
		return head, invalid("%.200s", damaged.Err)
	} else if errors.Is(err, ErrTooLarge) {
		return head, invalid("%s", err)
	}
	// A bundle that leant on this store could name files that its maker never had.
	for digest := range named {
		if !brought[digest] {
			return head, invalid("the object %.12s is missing", digest)
		}
	}
	return head, err
}

func readHead(in *bufio.Reader) (line []byte, err error) {
	if start, _ := in.Peek(8); !bytes.Equal(start, []byte(`{"kind":`)) {
		return nil, invalid("it does not start with Berth's file header")
	}
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull) && len(line) <= maxHead; {
		var part []byte
		part, err = in.ReadSlice('\n')
		line = append(line, part...)
	}
	if len(line) > maxHead || crowded(line) {
		return nil, invalid("its record is larger than the limit of %d MiB or %d values", maxHead>>20, maxValues)
	}
	return line, cutShort(err)
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return invalid("it is cut short")
	}
	return err
}

// An allowance is the most that a bundle's objects may come to.
type allowance struct{ objects, bytes int64 }

// allowance follows from what the record says, so that a small one cannot front a vast bundle.
func (c Contents) allowance() (most allowance, err error) {
	for _, tree := range c.Trees {
		if tree.Bytes < 0 || tree.Bytes > maxBytes || tree.Files < 0 || tree.Files > maxEntries {
			return most, invalid("%s", ErrTooLarge)
		}
		most.objects += int64(len(tree.Pages)) + tree.Files + tree.Bytes/chunkSize
		most.bytes += int64(len(tree.Pages))*maxObject + tree.Bytes
	}
	for _, blob := range c.Blobs {
		most.objects, most.bytes = most.objects+int64(len(blob)), most.bytes+int64(len(blob))*chunkSize
	}
	// Twice a tree's limits, and a little more: a tape has two trees.
	return allowance{min(most.objects, 2*maxEntries+1<<18), min(most.bytes, 2*maxBytes+1<<30)}, nil
}

func (s *Store) readObjects(ctx context.Context, in *bufio.Reader, most allowance) (map[Digest]bool, error) {
	brought := map[Digest]bool{}
	var data, frame []byte
	var room scratch
	for total := int64(0); ctx.Err() == nil; total += int64(len(data)) {
		var length uint32
		if err := binary.Read(in, binary.LittleEndian, &length); err != nil {
			return nil, cutShort(err)
		}
		_, err := in.Peek(1)
		switch {
		case length == 0 && errors.Is(err, io.EOF):
			return brought, nil
		case length == 0:
			return nil, cmp.Or(err, invalid("there is extra data after its end"))
		case length > 2*maxObject:
			return nil, invalid("an object is larger than the limit of %d MiB", maxObject>>20)
		case total > most.bytes || int64(len(brought)) == most.objects:
			return nil, invalid("it holds more than it says")
		}
		frame = slices.Grow(frame[:0], sha256.Size+int(length))[:sha256.Size+int(length)]
		if _, err := io.ReadFull(in, frame); err != nil {
			return nil, cutShort(err)
		}
		digest, packed := Digest(frame), frame[sha256.Size:]
		data, err = decompress(packed, data[:0])
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
			return nil, invalid("an object is larger than the limit of %d MiB", maxObject>>20)
		}
		if err != nil || sha256.Sum256(data) != digest || brought[digest] {
			return nil, invalid("the object %.12s does not match its digest, or is there twice", digest)
		}
		brought[digest] = true
		if spoilt, whole := s.holds(digest, data, &room); !whole && len(data) > 0 {
			if err := s.add(digest, packed, len(data), spoilt); err != nil {
				return nil, err
			}
		}
	}
	return nil, context.Cause(ctx)
}
