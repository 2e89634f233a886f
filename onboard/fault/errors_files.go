package fault

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/docker/go-units"

	"berth/journal"
	"berth/onboard/prose"
	"berth/runtime"
	"berth/runtime/snapshot"
	"berth/runtime/transfer"
)

// ErrTooOldForDotfiles says that the Berth inside a sandbox cannot place dotfiles.
var ErrTooOldForDotfiles = define(CodeBadInput, ExitBadInput,
	"an older Berth made the sandbox, so it cannot take dotfiles", func(s Situation) Remedy {
		return s.Resume("let what runs in it finish; recreating it keeps its files", "--recreate-sandbox")
	})

// A RescueError is ErrFilesMissing where putting the files back is no longer enough.
type RescueError struct {
	Tag  string
	Redo bool // the tag is that of undone work
}

func (RescueError) Error() string { return "its files were missing, and their restore was cut short" }

func (RescueError) Unwrap() error { return ErrFilesMissing }

// Explain implements Explainer.
func (e RescueError) Explain(s Situation) Explanation {
	again := Command("snapshot", "restore", s.Name, e.Tag, "--yes")
	if snapshot.IsReserved(e.Tag) {
		again = NewCommandLine("undo", s.Name).WithIf(e.Redo, "--redo").With("--yes").Words()
	}
	return Explanation{CodeFilesMissing, ExitDamaged, Remedy{
		First:   "restore them again; any files that you have put back since are first saved as a snapshot",
		Command: again,
	}}
}

// A SnapshotError says which snapshot is missing or damaged. It may be a snapshot of another sandbox.
type SnapshotError struct {
	Ref snapshot.Ref // It has no tag if the record of an unfinished restore is what is damaged.
	Err error
}

func (e *SnapshotError) Error() string { return e.Err.Error() }

func (e *SnapshotError) Unwrap() error { return e.Err }

// Explain implements Explainer.
func (e *SnapshotError) Explain(s Situation) Explanation {
	switch {
	case errors.Is(e.Err, ErrNoSuchSandbox):
		create := NewCommandLine("onboard", s.Name, "--snapshot", e.Ref.String(), "--provider", "echo")
		const first = "create the sandbox from the snapshot, with your provider in place of echo"
		return Explanation{CodeNoSuchSandbox, ExitBadInput, s.Offer(first, create)}
	case snapshot.IsReserved(e.Ref.Tag):
		return damagedSnapshot("the checkpoint is of no use, so choose a snapshot to restore", "list", e.Ref.Name)
	case e.Ref.Tag == "":
		return damagedSnapshot("choose a snapshot, and restore it again", "list", e.Ref.Name)
	}
	return damagedSnapshot("use another snapshot, and remove this one", "remove", e.Ref.Name, e.Ref.Tag)
}

func damagedSnapshot(first string, words ...string) Explanation {
	command := append(Command("snapshot"), words...)
	return Explanation{"snapshot_damaged", ExitDamaged, Remedy{First: first, Command: command}}
}

// BlameSnapshot marks an error that is the snapshot's own, and leaves any other as it is.
func BlameSnapshot(r snapshot.Ref, err error) error {
	if HasType[*journal.DamagedError](err) || IsAny(snapshot.ErrNoSuchTag, snapshot.ErrInvalid)(err) {
		return &SnapshotError{r, err}
	}
	return err
}

// A CopyError is a `berth cp` that failed.
type CopyError struct{ Err error }

func (e *CopyError) Error() string { return e.Err.Error() }

func (e *CopyError) Unwrap() error { return e.Err }

// Explain implements Explainer.
func (e *CopyError) Explain(s Situation) Explanation {
	remedy := s.Retry("check both paths; a relative path inside the sandbox starts from its working folder")
	switch {
	case errors.Is(e.Err, transfer.ErrTooLarge):
		larger := "1TiB"
		if had, err := units.RAMInBytes(s.Failed.Value("max-size")); err == nil {
			larger = units.BytesSize(max(1<<40, 4*float64(had)))
		}
		remedy = s.Retry("make sure that this disk has enough room, or copy less", "--max-size", larger)
	case errors.Is(e.Err, transfer.ErrGit):
		remedy = s.Retry("read those files in the sandbox, since git would run them on this machine", "--trust-git")
	}
	return Explanation{"copy_failed", ExitFailed, remedy}
}

// IsDiskFull reports whether a write failed for want of space, inodes or quota.
func IsDiskFull(err error) bool {
	if IsAny(syscall.ENOSPC, syscall.EDQUOT)(err) {
		return true
	}
	// An engine and a sandbox pass on only the text of the system's error, which bubblewrap capitalises.
	if !HasType[*runtime.Error](err) && !HasType[*snapshot.FilesError](err) {
		return false
	}
	text := strings.ToLower(err.Error())
	return strings.HasSuffix(text, "no space left on device") || strings.Contains(text, ": no space left on device") ||
		strings.HasSuffix(text, "disk quota exceeded")
}

// A DiskFullError adds where a sandbox's files are, since an agent that writes too much is the usual cause.
type DiskFullError struct {
	Err     error
	Name    string
	Folders []string // on the machine that runs the sandbox
}

func (e *DiskFullError) Error() string { return e.Err.Error() }

func (e *DiskFullError) Unwrap() error { return e.Err }

// Remedy takes the place of the wrapped error's remedy, whichever write it was that failed.
// The code stays that error's.
func (e *DiskFullError) Remedy(s Situation) Remedy {
	full := e.Folders[0]
	if write, ok := errors.AsType[*journal.WriteError](e.Err); ok {
		full = write.Path
	}
	return s.Retry(fmt.Sprintf("make room on the disk that holds %s; if the sandbox has filled it, "+
		"delete some of its files in %s (`berth stop %s` and `berth destroy %[3]s` need no room)",
		full, prose.List(e.Folders), e.Name))
}
