package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"berth/journal"
	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/repo/internal/git"
	"berth/onboard/repo/internal/survey"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime/link"
)

// pushTimeout limits a push. The agent can make git in the sandbox wait for ever.
const pushTimeout = 30 * time.Minute

// Pushed is the outcome of a push.
type Pushed struct {
	Name     string         `json:"name"`
	Repo     string         `json:"repo"`
	Branches []PushedBranch `json:"branches"` // those that changed in the clone
	Warnings []string       `json:"warnings,omitempty"`
}

// A PushedBranch is a branch of the host's, which the clone has as host/BRANCH.
type PushedBranch struct {
	Branch string `json:"branch"`
	Commit string `json:"commit,omitempty"` // "" if the host has deleted it
	Was    string `json:"was,omitempty"`    // "" if it is new
}

// Push sends the host's branches into a sandbox's clone and its submodules, as host/BRANCH. It changes no file or
// branch of the agent's, and it can be repeated from any point.
func Push(ctx context.Context, store state.Store, q Request) (Pushed, error) {
	lock, s, err := store.LockPublished(ctx, q.Name, q.Wait, "`berth push`")
	if err != nil {
		return Pushed{}, err
	}
	defer lock.Release()
	if !s.Row.Settings.Repo.Exists() {
		return Pushed{}, fault.ErrNoRepo
	}

	tooLong := fmt.Errorf("git took longer than the limit of %s", fault.ShortDuration(pushTimeout))
	ctx, cancel := context.WithTimeoutCause(ctx, pushTimeout, &fault.PushError{Err: tooLong})
	defer cancel()

	p := &pusher{store: store, row: s.Row, Pushed: Pushed{Name: q.Name, Repo: s.Row.Settings.Repo.Host}}
	if err = p.push(ctx); err == nil {
		return p.Pushed, nil
	}
	err = cmp.Or(context.Cause(ctx), err)
	if refusal, ok := errors.AsType[*fault.InputError](err); ok {
		err = &fault.PushError{Err: refusal.Err, First: refusal.Fix}
	} else if fault.HasType[*git.ExitError](err) || errors.Is(err, git.ErrTooMuch) {
		err = &fault.PushError{Err: err}
	}
	return Pushed{}, err
}

// CheckSource returns the record of a sandbox's clone, if that is intact and the host's git can work in the user's
// repository. A fault of the repository is a *fault.InputError.
func CheckSource(ctx context.Context, store state.Store, row registry.Row) (Record, error) {
	record, err := Load(store.Home, row.Name)
	if errors.Is(err, fs.ErrNotExist) {
		err = &journal.DamagedError{Path: recordPath(store.Home, row.Name), Err: errors.New("it is missing")}
	}
	if err != nil {
		return record, err
	}

	_, err = reopen(ctx, store, row, "")
	return record, err
}

// reopen opens the user's repository, or the submodule at a path in it. Since the clone was made it may have moved,
// or have been mounted where an agent can write its settings.
func reopen(ctx context.Context, store state.Store, row registry.Row, submodule string) (Source, error) {
	dir := filepath.Join(row.Settings.Repo.Host, submodule)
	if present(dir + "/.git") {
		return finderOf(store, row).openTop(ctx, dir)
	}

	fix := "put it back, or name its new place with `berth onboard " + row.Name + " --repo DIR`"
	if submodule != "" {
		fix = "bring the submodule back with `git submodule update --init`"
	}
	return Source{}, refuse(fix, "your repository is no longer at %s", dir)
}

func finderOf(store state.Store, row registry.Row) Finder {
	return NewFinder(store, row.Name, row.Sandbox.Receipt.Inputs.Mounts)
}

// A pusher is one push.
type pusher struct {
	Pushed
	store state.Store
	row   registry.Row
}

func (p *pusher) push(ctx context.Context) error {
	record, err := CheckSource(ctx, p.store, p.row)
	if err != nil {
		return err
	}
	commands, err := files.OpenCommands(ctx, p.store, p.row)
	if err != nil {
		return err
	}
	defer commands.Close()

	trees, err := p.plan(ctx, record, commands.Client)
	if err != nil {
		return err
	}
	p.Branches = trees[0].changes()

	// A parent's refs move last. Until they do, a second try finds again what its submodules need.
	for _, t := range slices.Backward(trees) {
		if err := t.send(ctx); err != nil {
			return err
		}
	}
	return nil
}

// plan returns the repository, and after it the submodules that both sides have checked out. It sends nothing.
func (p *pusher) plan(ctx context.Context, record Record, guest *link.Client) (trees []*pushedTree, err error) {
	finder, repo := finderOf(p.store, p.row), p.row.Settings.Repo
	private := finder.privateFiles(ctx, repo.Host, p.row.Settings)
	named := map[string][]string{} // by a submodule's path, the commits that the new commits of its parent name
	for i, tree := range record.Trees {
		dir := filepath.Join(repo.Host, tree.Path)
		if i > 0 && (!present(dir+"/.git") || resolve(dir) != dir) {
			continue
		}
		t := &pushedTree{
			part:   &part{Tree: Tree{Path: tree.Path}, store: StoreDir(p.store.Home, p.Name, i)},
			inside: git.Inside{Guest: guest, Dir: path.Join(repo.Guest, tree.Path)},
		}
		t.has, err = readHoldings(ctx, t.inside)
		switch {
		case errors.Is(err, survey.ErrAbsent) && i > 0:
			continue
		case errors.Is(err, survey.ErrAbsent):
			return nil, &fault.PushError{Err: err, First: "bring it back with `berth undo " + p.Name + "`"}
		case err != nil:
			return nil, err
		}

		if t.Source, err = finder.openTop(ctx, dir); err != nil {
			return nil, err
		}
		commits, err := t.plan(ctx, named[tree.Path], private)
		if err != nil {
			return nil, err
		}
		delete(named, tree.Path)
		trees = append(trees, t)

		moved, err := t.submoduleCommits(ctx, commits)
		if err != nil && !t.settings.partial() { // A partial repository may lack the trees of old commits.
			return nil, err
		}
		for submodule, ids := range moved {
			named[path.Join(tree.Path, submodule)] = ids
		}
	}

	for _, submodule := range slices.Sorted(maps.Keys(named)) {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the commits of the submodule %q were not sent, since it "+
			"is new or not checked out; `git submodule update --init` inside has to download them", submodule))
	}
	return trees, nil
}

// readBranches makes the host's branches the tree's refs.
func (t *pushedTree) readBranches(ctx context.Context) error {
	listed, err := git.Output(ctx, t.git, "for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads")
	for line := range strings.Lines(listed) {
		id, branch, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		t.refs = append(t.refs, ref{id: id, name: hostRefs + branch})
	}
	return err
}
