package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"berth/journal/home"
	"berth/onboard/fault"
	"berth/onboard/gateway/masking"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime/snapshot"
)

const (
	// checkpointTimeout is how long a step waits for another command to let go of the sandbox.
	checkpointTimeout = 5 * time.Minute
	// pruneBatch is how many old checkpoints are deleted at once. Freeing their objects reads every snapshot, which
	// is too much to do before each turn.
	pruneBatch = 5
	// promptStart is how many characters of a prompt are kept.
	promptStart = 80
)

// Checkpoint saves a sandbox's files before a turn or a launch, for undo. It does nothing in a sandbox with no
// repository. It takes the name's lock, so the caller must not hold it.
//
// If the files cannot be saved, it records that and returns a warning: the step may go ahead, and undo will not pass
// it unasked. After an error the step must not go ahead, since undo would know nothing of it.
func Checkpoint(
	ctx context.Context, store state.Store, row registry.Row, kind StepKind, prompt string,
) (warning string, err error) {
	if !row.Settings.Repo.Exists() {
		return "", nil
	}
	defer func() { err = store.LocateFullDisk(ctx, row.Name, err) }()
	waiting, cancel := context.WithTimeoutCause(ctx, checkpointTimeout, &fault.BusyError{Holder: "another command"})
	defer cancel()
	lock, err := store.LockInBackground(waiting, row.Name)
	if err != nil {
		return "", err
	}
	defer lock.Release()
	lock.Sign("a checkpoint")
	s, err := store.LoadPublished(row.Name)
	if err == nil {
		err = FinishRestore(ctx, store, s.Row) // which may be that of an undo, and change the history
	}
	if err != nil {
		return "", err
	}
	h, err := readHistory(store, row.Name)
	if isDamaged(err) { // Begin a new one, and leave the user all that the old one may have named.
		h = history{}
		h.Abandoned, err = snapshot.Reserved(store.Home.Snapshots(row.Name))
	}
	if err != nil {
		return "", err
	}

	masker := masking.All(s.Row.Settings, s.Row.Channels, store.Home.ReadSecret)
	step := Step{Time: time.Now().UTC(), Kind: kind, Prompt: startOf(masker.Text(prompt))}
	err = saveStep(ctx, store, s.Row, h, step)
	if err == nil || ctx.Err() != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}

	reason := shortReason(masker.Error(err))
	h.addGap(reason)
	if err := h.write(store, row.Name); err != nil {
		return "", err
	}
	return fmt.Sprintf("no checkpoint could be taken (%s), so `berth undo` cannot go back to this point", reason), nil
}

// startOf returns the first words of a text, on one line.
func startOf(text string) string {
	whole := strings.Join(strings.Fields(strings.ToValidUTF8(text, "\uFFFD")), " ")
	if start := fmt.Sprintf("%.*s", promptStart, whole); start != whole {
		return start + "..."
	}
	return whole
}

func newReservedTag() string { return snapshot.ReservedPrefix + home.NewID() }

// saveStep captures the files, and adds the step to the stored history.
func saveStep(ctx context.Context, store state.Store, row registry.Row, h history, step Step) error {
	snapshots, err := store.OpenSnapshots(ctx, row.Name)
	if err != nil {
		return err
	}
	defer snapshots.Close()

	saved := savedStep{Step: step, Tag: newReservedTag()}
	tree, err := Capture(ctx, store, row, snapshots, snapshot.Selection{Roots: bothRoots()})
	if err == nil {
		err = snapshots.Commit(saved.Tag, snapshot.Snapshot{Time: step.Time, Tree: tree})
	}
	if err != nil {
		_ = snapshots.Collect() // it makes room to record the gap; the next checkpoint tries again
		return err
	}
	h.add(saved)
	if err := h.write(store, row.Name); err != nil {
		return err
	}
	_ = tidyHistory(store, row.Name, snapshots, h) // the next checkpoint tries again
	return nil
}

// tidyHistory shows the user the undone work that redo no longer reaches, and deletes the snapshots that the history
// has dropped or that killed commands left.
func tidyHistory(store state.Store, name string, snapshots *snapshot.Store, h history) error {
	if len(h.Abandoned) > 0 {
		for _, tag := range h.Abandoned {
			err := snapshots.Retag(tag, nextTag(store, name, "undone"))
			if err != nil && !errors.Is(err, snapshot.ErrNoSuchTag) {
				return err
			}
		}
		h.Abandoned = nil
		if err := h.write(store, name); err != nil {
			return err
		}
	}

	tags, err := snapshot.Reserved(store.Home.Snapshots(name))
	if tags = slices.DeleteFunc(tags, h.names); err != nil || len(tags) < pruneBatch {
		return err
	}
	return snapshots.Remove(tags...)
}
