package mask

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
)

// The limits on digests.
const (
	MaxDigests  = 1000     // in one list
	maxForms    = 14       // of one secret
	maxFormSize = 32 << 10 // more than the base64 of the longest --secret
)

// A Digest lets a Recognizer know a secret in a text, after the secret itself has been deleted. The secret cannot be
// read from it, but a guess can be checked against it, so it is kept as privately as the secret was.
type Digest struct {
	Salt  []byte       `json:"salt"`
	Forms []FormDigest `json:"forms"` // the secret as it is, and then its other forms
}

// A FormDigest stands for one form of a secret.
type FormDigest struct {
	Size int    `json:"size"`
	Hint uint32 `json:"hint"` // hintOf its start, which tells where a sum is worth taking
	Sum  []byte `json:"sum"`  // the SHA-256 of the salt and the form
}

// hintBits is the size of a hint.
const hintBits = 24

// hintOf hashes the first ShortestSecret bytes of text. Stored digests depend on it, so it must never change.
func hintOf(text []byte) uint32 {
	_ = text[5]
	start := uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
		uint64(text[4])<<32 | uint64(text[5])<<40
	return uint32(start * 0x9e3779b97f4a7c15 >> (64 - hintBits))
}

func sumOf(salt, text []byte) []byte {
	hash := sha256.New()
	hash.Write(salt)
	hash.Write(text)
	return hash.Sum(nil)
}

// Digests are those of a sandbox's secrets, oldest first.
type Digests []Digest

// Add returns the list with a secret in it, unless that is too short to be masked. The oldest make room if need be.
func (list Digests) Add(secret string) Digests {
	// Each form is compared: a digest that was read may have the right sum, and a size or a hint that finds nothing.
	known := func(d Digest) bool {
		return bytes.Equal(d.Forms[0].Sum, sumOf(d.Salt, []byte(secret))) && d.equal(digestOf(d.Salt, secret))
	}
	if len(secret) < ShortestSecret || slices.ContainsFunc(list, known) {
		return list
	}

	salt := make([]byte, 16)
	_, _ = rand.Read(salt) // never fails
	return append(slices.Clone(list), digestOf(salt, secret)).newest()
}

func digestOf(salt []byte, secret string) Digest {
	digest := Digest{Salt: salt}
	for _, f := range formsOf(secret, "") {
		text := []byte(f.text)
		digest.Forms = append(digest.Forms, FormDigest{len(text), hintOf(text), sumOf(salt, text)})
	}
	return digest
}

// Inherit returns the list with the digests of files that come from elsewhere. They count as the oldest, so they
// cannot push any of the list's own out.
func (list Digests) Inherit(others Digests) Digests {
	others = slices.DeleteFunc(slices.Clone(others), func(other Digest) bool {
		return slices.ContainsFunc(list, other.equal)
	})
	return slices.Concat(others, list).newest()
}

// Equal reports whether two lists have the same digests.
func (list Digests) Equal(other Digests) bool { return slices.EqualFunc(list, other, Digest.equal) }

func (d Digest) equal(other Digest) bool {
	return bytes.Equal(d.Salt, other.Salt) && slices.EqualFunc(d.Forms, other.Forms, func(a, b FormDigest) bool {
		return a.Size == b.Size && a.Hint == b.Hint && bytes.Equal(a.Sum, b.Sum)
	})
}

func (list Digests) newest() Digests { return list[max(0, len(list)-MaxDigests):] }

// Check refuses a list that Add cannot have made. One that was read must pass it before any other use.
func (list Digests) Check() error {
	if len(list) > MaxDigests {
		return fmt.Errorf("it has more than the limit of %d digests of secrets", MaxDigests)
	}

	malformed := func(f FormDigest) bool {
		return f.Size < ShortestSecret || f.Size > maxFormSize || f.Hint >= 1<<hintBits || len(f.Sum) != sha256.Size
	}
	for _, d := range list {
		if len(d.Salt) != 16 || len(d.Forms) == 0 || len(d.Forms) > maxForms ||
			slices.ContainsFunc(d.Forms, malformed) {
			return errors.New("the digest of a secret is malformed")
		}
	}
	return nil
}
