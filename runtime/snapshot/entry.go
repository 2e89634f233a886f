// Package snapshot keeps trees of files in a content-addressed store, and carries
// them to and from a guest. No side follows a link, and each checks what it is sent.
package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The limits of a tree.
const (
	maxBytes   = 64 << 30
	maxEntries = 2_000_000
	maxDepth   = 256
	maxName    = 255
	maxTarget  = 4095
)

// The roots that a tree may have.
const (
	Home      = "home"
	Workspace = "workspace"
)

// A Kind is what an Entry is.
type Kind string

// The kinds of entry.
const (
	Folder Kind = "d"
	File   Kind = "f"
	Link   Kind = "l"
)

// An Entry is one file, folder or link. A tree lists them depth first, each
// folder's in the order of their bytes. An entry has only its own name and its
// depth, so no path can be spelled that leaves the tree.
type Entry struct {
	Kind   Kind     `json:"k"`
	Depth  int      `json:"d,omitempty"` // 0 for a root
	Name   Text     `json:"n"`
	Mode   uint32   `json:"m,omitempty"` // the low twelve bits; a link has none
	Sec    int64    `json:"t"`
	Nsec   int64    `json:"ns,omitempty"`
	Size   int64    `json:"s,omitempty"`
	Target Text     `json:"to,omitempty"`
	Chunks []Digest `json:"c,omitempty"`
}

// restoredMode leaves a root open to its owner, since the guest could start no command without it.
func (e Entry) restoredMode() uint32 {
	if e.Depth == 0 {
		return e.Mode | 0o700
	}
	return e.Mode
}

// ErrInvalid says that a tree or a bundle is not well formed, or is past a limit.
var ErrInvalid = errors.New("it is not a valid snapshot")

// ErrTooLarge says that files are past a limit of a tree.
var ErrTooLarge = fmt.Errorf("the files are past the limit of %d GiB, %d entries or %d levels", maxBytes>>30, maxEntries, maxDepth)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// An order checks entries as they come, in memory that grows only with the depth.
type order struct {
	names    []string // the path of the last entry
	inFolder bool     // which was a folder
	entries  int64
	bytes    int64
}

func (o *order) path() string { return strings.Join(o.names, "/") }

func (o *order) next(e Entry) error {
	name, deepest := string(e.Name), len(o.names)-1
	if o.inFolder || deepest < 0 {
		deepest++
	}
	switch {
	case name == "" || name == "." || name == ".." || len(name) > maxName || strings.ContainsAny(name, "/\x00"):
		return invalid("the name %.100q could lead out of its folder", name)
	case e.Depth < 0 || e.Depth > deepest:
		return invalid("%.100q is in no folder", name)
	case e.Depth < len(o.names) && name <= o.names[e.Depth]:
		return invalid("%.100q is there twice, or out of order", name)
	case e.Depth == 0 && (e.Kind != Folder || name != Home && name != Workspace):
		return invalid("%.100q is outside the workspace and the home folder", name)
	case !slices.Contains([]Kind{Folder, File, Link}, e.Kind) || e.Mode > 0o7777 || e.Nsec < 0 || e.Nsec > 999_999_999 || e.Size < 0,
		e.Kind != File && (e.Size > 0 || len(e.Chunks) > 0),
		(e.Kind == Link) != (e.Target != "") || len(e.Target) > maxTarget || strings.Contains(string(e.Target), "\x00"):
		return invalid("the entry of %.100q is malformed", name)
	case e.Depth > maxDepth || o.entries == maxEntries || e.Size > maxBytes-o.bytes:
		return ErrTooLarge
	}
	o.names, o.inFolder = append(o.names[:e.Depth], name), e.Kind == Folder
	o.entries, o.bytes = o.entries+1, o.bytes+e.Size
	return nil
}
