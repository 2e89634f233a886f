package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"berth/onboard/fault"
	"berth/onboard/prose"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/guest"
	"berth/runtime/link"
	"berth/runtime/snapshot"
)

// keepReplaced gives the files that a restore is about to replace a tag. They become a snapshot if they can. If they
// are past a snapshot's limits, are unreadable, or do not fit on the disk twice, the tag is that of an Aside. With
// hidden, a snapshot gets a reserved tag.
func keepReplaced(
	ctx context.Context, store state.Store, row registry.Row, snapshots *snapshot.Store, files *Access,
	intent *restoreIntent, hidden bool,
) (tag string, aside *snapshot.Aside, err error) {
	listed := nextTag(store, row.Name, "replaced")
	tag = listed
	if hidden {
		tag = newReservedTag()
	}
	old := snapshot.Snapshot{Time: time.Now().UTC()}
	files.mounts = nil // what lies hidden under a mount is about to be replaced too
	old.Tree, err = files.capture(ctx, snapshots, snapshot.Selection{Roots: bothRoots(), Stage: intent.ID})
	if err == nil {
		err = snapshots.Commit(tag, old)
	}
	if err == nil || ctx.Err() != nil || errors.Is(err, link.ErrLost) {
		return tag, nil, err
	}

	aside = &snapshot.Aside{Time: old.Time, ID: intent.ID, Reason: shortReason(err)}
	intent.MoveAside = true
	_ = snapshots.Collect() // it frees what the capture took; if it fails, the next snapshot tries again
	if err := files.reconnect(ctx); err != nil {
		return "", nil, err
	}
	return listed, aside, snapshots.CommitAside(listed, *aside)
}

// shortReason keeps the start and the end of an error, between which a path can be thousands of bytes long.
func shortReason(err error) string {
	const start, end = 40, 120
	text := []rune(fault.OneLine(err))
	if len(text) <= start+end {
		return string(text)
	}
	return string(text[:start]) + "..." + string(text[len(text)-end:])
}

// asidesOf returns the files that restores of a name have moved aside.
func asidesOf(store state.Store, name string) ([]snapshot.Aside, error) {
	byTag, err := snapshot.Asides(store.Home.Snapshots(name))
	return slices.Collect(maps.Values(byTag)), err
}

// asideFolders returns where an Aside's files are, inside the sandbox.
func asideFolders(aside snapshot.Aside) []string {
	return []string{path.Join(runtime.Workspace, aside.Path()), path.Join(runtime.HomeDir, aside.Path())}
}

func asideWarning(ref snapshot.Ref, aside snapshot.Aside) string {
	return fmt.Sprintf("the replaced files could not become a snapshot (%s), so they were moved to %s in the sandbox; "+
		"`berth snapshot remove %s %s` deletes them", aside.Reason, prose.List(asideFolders(aside)), ref.Name, ref.Tag)
}

func leftoverWarning(left snapshot.Leftover) string {
	return fmt.Sprintf("a folder has another owner or holds a mount, so Berth could only rename it, to %q; "+
		"its owner can delete it", path.Join(guest.Roots()[left.Root], left.Name))
}

// forgetAside drops the tag that a restore gave to files which it never moved.
func forgetAside(store state.Store, name, id string) error {
	byTag, err := snapshot.Asides(store.Home.Snapshots(name))
	for tag, aside := range byTag {
		if aside.ID == id {
			err = cmp.Or(err, snapshot.ForgetAside(store.Home.Snapshots(name), tag))
		}
	}
	return err
}

// removeAside deletes files that a restore has moved aside, and then their tag. The sandbox may be running.
func removeAside(ctx context.Context, store state.Store, q SnapshotRequest, aside snapshot.Aside) error {
	lock, s, err := store.LockPublished(ctx, q.Name, q.Wait, "`berth snapshot remove`")
	if err != nil {
		return err
	}
	defer lock.Release()
	if err := FinishRestore(ctx, store, s.Row); err != nil {
		return err
	}

	files, err := openFiles(ctx, store, s.Row)
	if err != nil {
		return err
	}
	defer files.Close()
	if err := snapshot.RemoveAside(files.Conn, aside); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return forgetAside(store, q.Name, aside.ID)
}
