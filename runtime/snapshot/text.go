package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"unicode/utf8"
)

// Text is a name or a link's target, which may be any bytes but zero. JSON holds
// only UTF-8, so other text is stored as a zero and then in hexadecimal.
type Text string

// MarshalText returns the stored form.
func (t Text) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(t)) {
		return []byte(t), nil
	}
	return hex.AppendEncode([]byte{0}, []byte(t)), nil
}

// UnmarshalText reads what MarshalText wrote.
func (t *Text) UnmarshalText(stored []byte) (err error) {
	if digits, encoded := strings.CutPrefix(string(stored), "\x00"); encoded {
		stored, err = hex.DecodeString(digits)
	}
	*t = Text(stored)
	return err
}

// A Digest is the SHA-256 of an object, and its address in a store.
type Digest [sha256.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText returns the digest in hexadecimal.
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (d *Digest) UnmarshalText(text []byte) error {
	if len(text) != 2*len(d) {
		return errors.New("a digest has 64 digits")
	}
	_, err := hex.Decode(d[:], text)
	return err
}
