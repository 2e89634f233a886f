package onboard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"berth/journal"
	"berth/journal/home"
	"berth/registry"
	"berth/runtime/snapshot"
)

// A restoreIntent is on disk before anything is staged. Once it has the tops, the
// restore is committed: any later run rolls it forward, and until then, back.
type restoreIntent struct {
	ID   string           `json:"id"`
	Tops []snapshot.Entry `json:"tops,omitempty"`
}

func (restoreIntent) Format() (string, int) { return "restore", 1 }

var errRestoring = errors.New("a restore of its files is unfinished")

func (b Berth) restorePath(name string) string {
	return filepath.Join(b.Home.Snapshots(name), "restore.json")
}

func (b Berth) restoring(name string) bool {
	_, err := os.Lstat(b.restorePath(name))
	return err == nil
}

// CheckRestore returns what would keep a restore from beginning, so that nobody is asked in vain.
func (b Berth) CheckRestore(q SnapshotRequest) error {
	if err := q.check(); err != nil {
		return err
	}
	if _, err := b.loadKnown(q.Name); err != nil {
		return err
	}
	_, err := snapshot.Load(b.Home.Snapshots(q.Name), q.Tag)
	return q.ref().blame(err)
}

// RestoreSnapshot puts a snapshot in place of a sandbox's workspace and home folder,
// and keeps a snapshot of what it replaces. The sandbox starts anew, unless it was stopped.
func (b Berth) RestoreSnapshot(ctx context.Context, q SnapshotRequest) (result SnapshotResult, err error) {
	if err := b.CheckRestore(q); err != nil {
		return result, err
	}
	lock, s, err := b.holdFiles(ctx, q, "`berth snapshot restore`")
	if err != nil {
		return result, err
	}
	defer lock.release()
	if s.recreating() {
		return result, errUnfinished
	}
	// Whatever an unreadable intent has left is about to be replaced.
	if err := b.finishRestore(ctx, s.row); err != nil && (!as[*snapshotError](err) || errors.Is(err, journal.ErrNewer)) {
		return result, err
	}
	result, err = b.replaceFiles(ctx, s.row, q.ref())
	// Even after an interruption: this is short, and leaves the files whole.
	if err = first(err, b.finishRestore(context.WithoutCancel(ctx), s.row)); err != nil {
		return result, err
	}
	result.Warnings = mountWarnings(s.row)
	if stopped, _ := b.wasStopped(q.Name); !stopped {
		if started := b.Onboard(ctx, Request{Name: q.Name, startOnly: true, lock: lock}, nil); started.Error != nil {
			started.Error.Message += " (the files are restored)"
			return result, started.Error
		}
	}
	return result, nil
}

// replaceFiles disturbs the running sandbox only once all is staged, and has been checked on the way.
func (b Berth) replaceFiles(ctx context.Context, row registry.Row, ref snapshotRef) (result SnapshotResult, err error) {
	store, wanted, err := b.openSnapshot(ctx, ref)
	if err != nil {
		return result, err
	}
	defer store.Close()
	tops, err := store.Tops(wanted.Tree)
	if err != nil {
		return result, ref.blame(err)
	}
	files, err := b.openFiles(ctx, row)
	if err != nil {
		return result, err
	}
	defer files.close()
	intent, old := restoreIntent{ID: home.NewID()}, snapshot.Snapshot{Time: time.Now().UTC()}
	if old.Tree, err = files.capture(ctx, store, snapshot.Selection{Roots: bothRoots()}); err != nil {
		return result, err
	}
	if err := journal.WriteDocument(b.restorePath(row.Name), intent); err != nil {
		return result, err
	}
	if err := store.Stage(ctx, files.Conn, intent.ID, wanted.Tree); err != nil {
		return result, first(context.Cause(ctx), ref.blame(err))
	}
	result = describeSnapshot(ref, wanted)
	result.Kept = b.nextTag(row.Name, "replaced")
	if err := store.Commit(result.Kept, old); err != nil {
		return result, err
	}
	if err := files.fence(); err != nil {
		return result, err
	}
	intent.Tops = tops
	if err := journal.WriteDocument(b.restorePath(row.Name), intent); err != nil {
		return result, err
	}
	return result, b.activate(ctx, row, files, intent)
}

func (b Berth) activate(ctx context.Context, row registry.Row, files ownFiles, intent restoreIntent) error {
	driver, instances, err := b.list(ctx, row.Place, row.Name)
	for _, instance := range instances {
		err = first(err, driver.Stop(ctx, instance.Ref))
	}
	if err = first(err, b.gatewayOf(row).Stop(ctx)); err == nil {
		err = snapshot.Activate(files.Conn, intent.ID, intent.Tops)
	}
	if err != nil {
		return first(context.Cause(ctx), err)
	}
	return journal.Remove(b.restorePath(row.Name))
}

// finishRestore ends one that was cut short. The caller holds the name's lock.
func (b Berth) finishRestore(ctx context.Context, row registry.Row) error {
	record, err := journal.NewDecoder(journal.KindOf[restoreIntent]()).ReadDocument(b.restorePath(row.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	intent, _ := record.(restoreIntent)
	if err == nil && registry.CheckName(intent.ID) != nil {
		err = &journal.DamagedError{Path: b.restorePath(row.Name), Err: errors.New("its id is malformed")}
	}
	if err != nil {
		return snapshotRef{name: row.Name}.blame(err)
	}
	files, err := b.openFiles(ctx, row)
	if err != nil {
		return err
	}
	defer files.close()
	if len(intent.Tops) > 0 {
		if err := files.fence(); err != nil {
			return err
		}
		return b.activate(ctx, row, files, intent)
	}
	if err := snapshot.Discard(files.Conn, intent.ID); err != nil {
		return err
	}
	return journal.Remove(b.restorePath(row.Name))
}
