package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"time"

	"berth/onboard/fault"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime/snapshot"
)

// A SnapshotRequest is one command line of `berth snapshot`.
type SnapshotRequest struct {
	Name, Tag string
	File      string // "-" is Stream
	Stream    io.ReadWriter
	Replace   bool // a snapshot that has the tag already
	Wait      time.Duration
}

// Ref returns the snapshot that the request names.
func (q SnapshotRequest) Ref() snapshot.Ref { return snapshot.Ref{Name: q.Name, Tag: q.Tag} }

func (q SnapshotRequest) check() error {
	if err := snapshot.CheckTag(q.Tag); err != nil {
		return fault.UsageError{Err: err}
	}
	return registry.CheckName(q.Name)
}

// A SnapshotResult describes a snapshot, and what a command did with it.
type SnapshotResult struct {
	Name    string        `json:"name"`
	Tag     string        `json:"tag"`
	Status  report.Status `json:"status"` // ready, aside, damaged, or missing once it is removed
	Time    time.Time     `json:"time,omitzero"`
	Files   int64         `json:"files"`
	Bytes   int64         `json:"bytes"`
	Skipped int64         `json:"skipped"`
	File    string        `json:"file,omitempty"`
	Kept    string        `json:"kept,omitempty"` // the tag of what a restore replaced
	// Folders are where, in the sandbox, the replaced files are that could not become a snapshot.
	Folders  []string `json:"folders,omitempty"`
	Detail   string   `json:"detail,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// StatusAside is that of a tag whose files a restore has moved aside, inside the sandbox.
const StatusAside report.Status = "aside"

func describeSnapshot(ref snapshot.Ref, s snapshot.Snapshot) SnapshotResult {
	return SnapshotResult{
		Name:    ref.Name,
		Tag:     ref.Tag,
		Status:  report.StatusReady,
		Time:    s.Time,
		Files:   s.Tree.Files,
		Bytes:   s.Tree.Bytes,
		Skipped: s.Tree.Skipped,
	}
}

func bothRoots() []string { return []string{snapshot.Home, snapshot.Workspace} }

func mountWarnings(row registry.Row) (warnings []string) {
	for _, m := range row.Sandbox.Receipt.Inputs.Mounts {
		warnings = append(warnings, fmt.Sprintf("the mount at %s is not included in snapshots", m.Guest))
	}
	return warnings
}

// CreateSnapshot stores a sandbox's workspace and home folder as they are now. Without a tag, the time is its tag.
func CreateSnapshot(ctx context.Context, store state.Store, q SnapshotRequest) (result SnapshotResult, err error) {
	defer func() { err = store.LocateFullDisk(ctx, q.Name, err) }()
	untagged := q.Tag == ""
	q.Tag = cmp.Or(q.Tag, time.Now().UTC().Format("20060102-150405"))
	if err := q.check(); err != nil {
		return result, err
	}
	lock, s, err := store.LockPublished(ctx, q.Name, q.Wait, "`berth snapshot create`")
	if err != nil {
		return result, err
	}
	defer lock.Release()
	snapshots, err := store.OpenSnapshots(ctx, q.Name)
	if err != nil {
		return result, err
	}
	defer snapshots.Close()
	if untagged && hasTag(store, q.Ref()) {
		q.Tag = nextTag(store, q.Name, q.Tag)
	}
	interrupted := Restoring(store, q.Name)
	made := snapshot.Snapshot{Time: time.Now().UTC()}
	if made.Tree, err = Capture(ctx, store, s.Row, snapshots, snapshot.Selection{Roots: bothRoots()}); err == nil {
		made, err = commitSnapshot(store, snapshots, q, made)
	}
	if err != nil {
		_ = snapshots.Collect() // the next snapshot tries again
		return result, err
	}
	result = describeSnapshot(q.Ref(), made)
	result.Warnings = mountWarnings(s.Row)
	if interrupted {
		result.Warnings = append(result.Warnings, "an interrupted restore was ended first; if that stopped the "+
			"sandbox, run `berth start "+q.Name+"`")
	}
	return result, nil
}

func hasTag(store state.Store, ref snapshot.Ref) bool {
	_, err := snapshot.Load(store.Home.Snapshots(ref.Name), ref.Tag)
	return fault.HasType[*snapshot.AsideError](err) || !errors.Is(err, snapshot.ErrNoSuchTag)
}

// nextTag returns a stem with a number above those that it has.
func nextTag(store state.Store, name, stem string) string {
	all, _ := snapshot.List(store.Home.Snapshots(name))
	last := 0
	for _, listed := range all {
		var n int
		_, _ = fmt.Sscanf(listed.Tag, stem+"-%d", &n) // which leaves 0 for another stem
		last = max(last, n)
	}
	return fmt.Sprint(stem, "-", last+1)
}

// commitSnapshot accepts a tag that has the same files already, so that a killed command can be repeated.
func commitSnapshot(
	store state.Store, snapshots *snapshot.Store, q SnapshotRequest, made snapshot.Snapshot,
) (snapshot.Snapshot, error) {
	old, err := snapshot.Load(store.Home.Snapshots(q.Name), q.Tag)
	switch {
	case fault.HasType[*snapshot.AsideError](err):
		// This holds with --replace too, which would leave those files without a tag.
		return made, err
	case errors.Is(err, snapshot.ErrNoSuchTag):
		return made, snapshots.Commit(q.Tag, made)
	case err == nil && reflect.DeepEqual(old.Tree, made.Tree):
		return old, snapshots.Commit(q.Tag, old)
	case !q.Replace:
		return made, fmt.Errorf("%s: %w", q.Tag, fault.ErrTagTaken)
	}
	return made, snapshots.Commit(q.Tag, made)
}

// Snapshots lists a name's, oldest first. It takes no lock.
func Snapshots(store state.Store, name string) ([]SnapshotResult, error) {
	if err := registry.CheckName(name); err != nil {
		return nil, err
	}
	all, err := snapshot.List(store.Home.Snapshots(name))
	if _, unknown := store.LoadKnown(name); err == nil && len(all) == 0 && errors.Is(unknown, fault.ErrNoSuchSandbox) {
		return nil, unknown
	}
	results := make([]SnapshotResult, len(all))
	for i, listed := range all {
		results[i] = describeSnapshot(snapshot.Ref{Name: name, Tag: listed.Tag}, listed.Snapshot)
		if listed.Err != nil {
			results[i].Status, results[i].Detail = report.StatusDamaged, fault.OneLine(listed.Err)
		}
		if aside := listed.Aside; aside != nil {
			results[i].Status, results[i].Detail, results[i].Folders = StatusAside, aside.Reason, asideFolders(*aside)
		}
	}
	return results, err
}

// RemoveSnapshot deletes a snapshot if there is one, and frees what no other uses.
func RemoveSnapshot(ctx context.Context, store state.Store, q SnapshotRequest) (SnapshotResult, error) {
	result := SnapshotResult{Name: q.Name, Tag: q.Tag, Status: report.StatusMissing}
	if err := q.check(); err != nil {
		return result, err
	}
	if _, err := os.Stat(store.Home.Snapshots(q.Name)); errors.Is(err, os.ErrNotExist) {
		return result, nil
	}
	_, err := snapshot.Load(store.Home.Snapshots(q.Name), q.Tag)
	if moved, ok := errors.AsType[*snapshot.AsideError](err); ok {
		return result, store.LocateFullDisk(ctx, q.Name, removeAside(ctx, store, q, moved.Aside))
	}
	snapshots, err := store.OpenSnapshots(ctx, q.Name)
	if err != nil {
		return result, err
	}
	defer snapshots.Close()
	return result, snapshots.Remove(q.Tag)
}
