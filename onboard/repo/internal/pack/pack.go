// Package pack measures a git pack that an agent may have written, before git unpacks any of it.
// The format is that of gitformat-pack(5).
package pack

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/docker/go-units"
)

// Limits bound what a pack may cost.
type Limits struct {
	Bytes    int64 // as it is sent
	Objects  int64
	Inflated int64 // of all objects together, with deltas applied
	Object   int64 // of one object, with deltas applied
}

// A LimitError names the limit that a pack is over.
type LimitError struct{ Limit string }

func (e *LimitError) Error() string { return "the work is over the limit of " + e.Limit }

func over(size int64, what string) error {
	return &LimitError{units.BytesSize(float64(size)) + " " + what}
}

var errMalformed = errors.New("the sandbox sent something that is not a git pack")

const (
	offsetDelta = 6
	refDelta    = 7
)

// Copy copies a pack whose object ids have idSize bytes, and returns how many objects it has.
// It stops as soon as the pack is over a limit. Whether the objects are sound is for git to say.
func Copy(to io.Writer, from io.Reader, idSize int, limits Limits) (int64, error) {
	limited := &io.LimitedReader{R: from, N: limits.Bytes + 1}
	m := meter{in: bufio.NewReaderSize(io.TeeReader(limited, to), 64<<10), idSize: idSize, limits: limits}
	count, err := m.readPack()
	switch {
	case limited.N == 0:
		return 0, over(limits.Bytes, "in one transfer")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return 0, fmt.Errorf("%w: it is cut short", errMalformed)
	}
	return count, err
}

type meter struct {
	in       *bufio.Reader
	inflater io.ReadCloser
	idSize   int
	limits   Limits
	inflated int64
}

func (m *meter) readPack() (int64, error) {
	var header [12]byte
	if _, err := io.ReadFull(m.in, header[:]); err != nil {
		return 0, err
	}
	if string(header[:8]) != "PACK\x00\x00\x00\x02" {
		return 0, errMalformed
	}
	count := int64(binary.BigEndian.Uint32(header[8:]))
	if count > m.limits.Objects {
		return 0, &LimitError{fmt.Sprint(m.limits.Objects, " objects")}
	}

	for range count {
		if err := m.readObject(); err != nil {
			return 0, err
		}
	}

	if _, err := m.in.Discard(m.idSize); err != nil { // the checksum
		return 0, err
	}
	if _, err := m.in.ReadByte(); !errors.Is(err, io.EOF) {
		return 0, errors.Join(errMalformed, err)
	}
	return count, nil
}

func (m *meter) readObject() error {
	kind, size, err := m.readHeader()
	if err != nil {
		return err
	}
	if err := m.charge(size); err != nil {
		return err
	}
	if m.inflater == nil {
		m.inflater, err = zlib.NewReader(m.in)
	} else {
		err = m.inflater.(zlib.Resetter).Reset(m.in, nil)
	}
	if err != nil {
		return err
	}

	// A delta begins with the size of its base and the size of its result.
	var start [2 * binary.MaxVarintLen64]byte
	content := &io.LimitedReader{R: m.inflater, N: int64(size) + 1}
	n, err := io.ReadFull(content, start[:min(size, uint64(len(start)))])
	if err != nil {
		return err
	}
	if kind == offsetDelta || kind == refDelta {
		_, skip := binary.Uvarint(start[:n])
		result, length := binary.Uvarint(start[max(skip, 0):n])
		if skip <= 0 || length <= 0 {
			return errMalformed
		}
		if err := m.charge(result); err != nil {
			return err
		}
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return err
	}
	if content.N != 1 {
		return errMalformed
	}
	return nil
}

// readHeader reads up to an object's compressed content.
func (m *meter) readHeader() (kind byte, size uint64, err error) {
	first, err := m.in.ReadByte()
	if err != nil {
		return 0, 0, err
	}
	kind, size = first>>4&7, uint64(first&15)
	if first&0x80 != 0 {
		high, err := binary.ReadUvarint(m.in)
		if err != nil || high>>56 != 0 {
			return 0, 0, errors.Join(errMalformed, err)
		}
		size |= high << 4
	}

	switch kind {
	case offsetDelta:
		_, err = binary.ReadUvarint(m.in) // Its value is coded differently, but it ends in the same way.
	case refDelta:
		_, err = m.in.Discard(m.idSize)
	}
	return kind, size, err
}

func (m *meter) charge(size uint64) error {
	if size > uint64(m.limits.Object) {
		return over(m.limits.Object, "for one file")
	}
	m.inflated += int64(size)
	if m.inflated > m.limits.Inflated {
		return over(m.limits.Inflated, "when unpacked")
	}
	return nil
}
