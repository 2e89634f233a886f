package ownership

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"berth/journal"
	"berth/journal/home"
	"berth/onboard/internal/session"
	"berth/registry"
)

// An InTheWayError refuses a new sandbox that would take a user's file or folder for its own.
type InTheWayError struct{ Path string }

func (e *InTheWayError) Error() string {
	return fmt.Sprintf("Berth needs the path %s for this sandbox, but something that it did not create is "+
		"already there", e.Path)
}

// CheckPathsFree makes sure that a new sandbox takes over nothing of the user's, which
// destroying it would delete. withFiles says that its files will be in the state folder.
func CheckPathsFree(h home.Home, name string, withFiles bool) error {
	// A concurrent run writes its ownership mark before it creates anything, so check for the mark last.
	if taken := h.FilePaths(name); withFiles && len(taken) > 0 && !MadeFiles(h, name) {
		return &InTheWayError{taken[0]}
	}
	if taken := h.RecordPaths(name); len(taken) > 0 && !HasRecords(h, name) {
		return &InTheWayError{taken[0]}
	}
	return nil
}

// MadeFiles reports whether the workspace and home folder that a name has in the
// state folder are Berth's. The first release made no mark, so its records count too.
func MadeFiles(h home.Home, name string) bool {
	return h.FilesMarked(name) || len(h.FilePaths(name)) > 0 && anyRow(h, name, func(row registry.Row) bool {
		return row.Place.Address() == "" && (row.HasSandbox() || row.Reservation.Create.NewFiles)
	})
}

// HasRecords reports whether the files that are named as a name's row and journals
// are Berth's, whole or damaged. A user's own registry/ or sessions/ has such names too.
func HasRecords(h home.Home, name string) bool {
	if h.HasUsed(name) {
		return true
	}
	mayHold := func(path, text string) bool {
		content, err := journal.ReadFile(path)
		return !errors.Is(err, fs.ErrNotExist) && (err != nil || bytes.Contains(content, []byte(text)))
	}
	if mayHold(registry.Open(h).Path(name), `"row"`) { // first, since the journals of all names share a folder
		return true
	}
	sessions := session.Open(h)
	ids, err := sessions.IDs(name)
	return err != nil || slices.ContainsFunc(ids, func(id session.ID) bool { return mayHold(sessions.Path(id), `"sum":`) })
}
