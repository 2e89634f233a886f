package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"berth/fingerprint"
	"berth/journal"
	"berth/journal/crash"
	"berth/journal/home"
	"berth/onboard/fault"
	"berth/onboard/repo/internal/git"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
)

// cloneTimeout allows for a large repository on its way to a remote engine.
const cloneTimeout = 6 * time.Hour

// A Cloner gives a sandbox its clone. Its caller holds the name's lock.
type Cloner struct {
	Store    state.Store
	Name     string
	Settings registry.Settings
	Mounts   []fingerprint.Mount
	Events   *report.Reporter
}

// A clone is built in a folder beside its place, and gets there by one rename. Its file .git/berth-clone has the
// record's id, so that a later run can tell it from files that were there before.
func stagingDir(id string) string { return path.Join(runtime.Workspace, ".berth-clone-"+id) }

// What lookScript finds at the clone's place.
const (
	foundNoGit   = "no-git"
	foundOurs    = "ours"
	foundNothing = "nothing"
)

// lookScript removes the half-built clone $1, and says what is at $2. Empty folders are nothing: every command makes
// its working folder.
const lookScript = `
rm -rf "$1"
if ! command -v git >/dev/null; then echo no-git
elif [ -f "$2/.git/berth-clone" ] && [ "$(head -c 64 "$2/.git/berth-clone")" = "$3" ]; then echo ours
elif [ ! -e "$2" ] && [ ! -L "$2" ] || [ -z "$(find "$2" ! -type d | head -n 1)" ]; then echo nothing
else echo other
fi`

// finishScript marks the clone $1 with the id $3 and renames it to $2. That fails if there is any file at $2.
// Git syncs little of what it writes, and a power cut must not leave a marked clone with empty files.
const finishScript = `
echo "$3" >"$1/.git/berth-clone"
if [ -d "$2" ]; then find "$2" -depth -type d -exec rmdir {} +; fi
sync -f "$1"
mv -T "$1" "$2"
sync -f "$2"`

// Clone makes the clone, unless an earlier attempt has. It never replaces a file in the sandbox.
func (c Cloner) Clone(ctx context.Context, guest *link.Client) error {
	ctx, cancel := context.WithTimeout(ctx, cloneTimeout)
	defer cancel()

	earlier, err := Load(c.Store.Home, c.Name)
	if err != nil { // No sandbox was published with this record, so a damaged one has nothing to lose.
		earlier = Record{ID: home.NewID()}
	}

	place, inside := c.Settings.Repo.Guest, git.Inside{Guest: guest, Dir: runtime.Workspace}
	said := &link.Capture{Limit: 64}
	look := git.Command{Args: []string{stagingDir(earlier.ID), place, earlier.ID}, Stdout: said}
	if err := inside.Script(ctx, lookScript, look); err != nil {
		return c.blame(ctx, err)
	}

	switch strings.TrimSpace(said.String()) {
	case foundNoGit:
		return runtime.ImageLacks.Because(errors.New("--repo needs git in the sandbox")).
			WithFix("use an image that has git, such as " + runtime.DefaultGitImage + ", with --recreate-sandbox")
	case foundOurs:
		return c.Repoint(ctx)
	case foundNothing:
		return c.blame(ctx, c.build(ctx, inside))
	}
	return &fault.CloneError{Err: fmt.Errorf("the sandbox has files at %s already", place), InTheWay: place}
}

// blame marks a failure of git as one of the clone.
func (c Cloner) blame(ctx context.Context, err error) error {
	if ctx.Err() == nil && (fault.HasType[*git.ExitError](err) || fault.HasType[*fs.PathError](err)) &&
		!fault.HasType[*journal.WriteError](err) && !fault.HasType[*fault.InputError](err) {
		return &fault.CloneError{Err: err}
	}
	return err
}

func (c Cloner) build(ctx context.Context, inside git.Inside) error {
	c.Events.Progress(runtime.Progress{Message: "cloning " + c.Settings.Repo.Host})
	parts, record, err := c.handOver(ctx)
	if err != nil {
		return err
	}

	// The sandbox's own settings stay out of it: a git-lfs there would try to download what is missing.
	building := inside
	building.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_DEFAULT_REF_FORMAT=files",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*"}
	for _, p := range parts {
		if err := p.send(ctx, building, stagingDir(record.ID), c.Store.Getenv); err != nil {
			return err
		}
	}

	if err := syncStores(c.Store.Home, c.Name); err != nil {
		return err
	}

	crash.Point("clone built")
	finish := git.Command{Args: []string{stagingDir(record.ID), c.Settings.Repo.Guest, record.ID}}
	err = inside.Script(ctx, finishScript, finish)
	crash.Point("clone in place")
	return err
}

// handOver takes the repository as it is now into new stores, and records that.
func (c Cloner) handOver(ctx context.Context) ([]*part, Record, error) {
	finder, record := NewFinder(c.Store, c.Name, c.Mounts), Record{ID: home.NewID(), From: c.Settings.Repo.Host}
	top, err := finder.openTop(ctx, record.From)
	if err != nil {
		return nil, record, err
	}
	parts, err := finder.survey(ctx, top, c.Settings)
	if err != nil {
		return nil, record, err
	}

	if err := journal.Remove(storesDir(c.Store.Home, c.Name)); err != nil {
		return nil, record, err
	}
	for i, p := range parts {
		if err := p.makeStore(ctx, StoreDir(c.Store.Home, c.Name, i)); err != nil {
			return nil, record, err
		}
		if err := p.commitWork(ctx, c.Events.Warn); err != nil {
			return nil, record, err
		}
		record.Trees = append(record.Trees, p.Tree)
	}
	return parts, record, record.Save(c.Store.Home, c.Name)
}

// openTop opens the repository at a folder, and never one further up.
func (f Finder) openTop(ctx context.Context, dir string) (Source, error) {
	source, err := f.Open(ctx, dir)
	if err == nil && source.Subdir != "" {
		err = refuse("add --repo with a folder of a git repository", "%s is no longer a git repository", dir)
	}
	return source, err
}

// Repoint makes the stores borrow from the repository at the place that the settings name, if it has moved.
func (c Cloner) Repoint(ctx context.Context) error {
	record, err := Load(c.Store.Home, c.Name)
	if err != nil || record.From == c.Settings.Repo.Host {
		return err
	}

	finder := NewFinder(c.Store, c.Name, c.Mounts)
	for i, tree := range record.Trees {
		source, err := finder.openTop(ctx, filepath.Join(c.Settings.Repo.Host, tree.Path))
		switch {
		case i > 0 && err != nil: // The submodule is not checked out there.
			continue
		case err != nil:
			return err
		case i == 0 && !source.Holds(ctx, record):
			return refuse("start over with --fresh", "the sandbox has a clone of another repository, %s", record.From)
		}
		if err := source.lendObjects(StoreDir(c.Store.Home, c.Name, i)); err != nil {
			return err
		}
	}
	record.From = c.Settings.Repo.Host
	return record.Save(c.Store.Home, c.Name)
}

// Inherit copies what the host knows of one sandbox's clone to a new sandbox that starts from its files.
func Inherit(h home.Home, from, to string) error {
	record, err := Load(h, from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}

	stores := storesDir(h, to)
	if err := errors.Join(journal.MakeDir(h.Repo(to)), journal.Remove(stores)); err != nil {
		return err
	}
	if err := os.CopyFS(stores, os.DirFS(storesDir(h, from))); err != nil {
		return &journal.WriteError{Path: stores, Err: err}
	}
	if err := syncStores(h, to); err != nil {
		return err
	}
	return record.Save(h, to)
}

// syncStores puts a name's stores on the disk. Git syncs neither a new repository's own files nor loose objects.
func syncStores(h home.Home, name string) error {
	if err := journal.SyncFileSystem(storesDir(h, name)); err != nil {
		return &journal.WriteError{Path: storesDir(h, name), Err: err}
	}
	return nil
}
