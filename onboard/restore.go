package onboard

import (
	"context"
	"fmt"

	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/option"
	"berth/onboard/state"
)

// RestoreSnapshot puts a snapshot in place of a sandbox's workspace and home folder,
// and keeps what it replaces. The sandbox starts anew, unless it was stopped.
func RestoreSnapshot(
	ctx context.Context, store state.Store, q files.SnapshotRequest,
) (result files.SnapshotResult, err error) {
	defer func() { err = store.LocateFullDisk(ctx, q.Name, err) }()
	if err := files.CheckRestore(store, q); err != nil {
		return result, err
	}
	lock, s, err := store.LockPublished(ctx, q.Name, q.Wait, "`berth snapshot restore`")
	if err != nil {
		return result, err
	}
	defer lock.Release()
	if s.Recreating() {
		return result, fault.ErrUnfinished
	}

	result, restart, err := files.ReplaceWithSnapshot(ctx, store, s, q.Ref())
	if !restart {
		return result, err
	}

	if failure := startAgain(ctx, store, q.Name, lock); failure != nil && err == nil {
		failure.Message += fmt.Sprintf(" (the files are restored, and what they replaced is %s:%s)", q.Name,
			result.Kept)
		return result, failure
	}
	return result, err
}

// Undo takes a sandbox's files back to before its latest turn or launch, or with q.Redo forward again. The sandbox
// starts anew, unless it was stopped. Until tell has returned, the same request finishes this move and makes no other.
func Undo(ctx context.Context, store state.Store, q files.UndoRequest, tell func(files.UndoResult)) (err error) {
	defer func() { err = store.LocateFullDisk(ctx, q.Name, err) }()
	lock, s, err := store.LockPublished(ctx, q.Name, q.Wait, "`berth undo`")
	if err != nil {
		return err
	}
	defer lock.Release()
	if s.Recreating() {
		return fault.ErrUnfinished
	}

	result, restart, err := files.Undo(ctx, store, s, q)
	if restart {
		if failure := startAgain(ctx, store, q.Name, lock); failure != nil && err == nil {
			failure.Message += " (the files are already in place)"
			return failure
		}
	}
	if err != nil {
		return err
	}
	tell(result)
	files.EndUndo(ctx, store, q.Name)
	return nil
}

// startAgain starts a sandbox that a restore has ended, unless the user had stopped it.
func startAgain(ctx context.Context, store state.Store, name string, lock *state.Lock) *fault.Failure {
	if stopped, _ := store.WasStopped(name); stopped {
		return nil
	}
	return Onboard(ctx, store, option.Request{Name: name, StartOnly: true}, lock, nil).Error
}
