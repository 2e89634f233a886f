package repo

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/repo/internal/git"
	"berth/onboard/repo/internal/pack"
	"berth/onboard/repo/internal/survey"
	"berth/runtime"
)

// The limits on what one repository or submodule sends back.
const (
	maxWorkBytes    = 4 << 30
	maxWorkObjects  = 2_000_000
	maxWorkInflated = 16 << 30
	maxWorkFile     = 1 << 30
	maxWorkPaths    = 2_000_000
)

// A work is the state of one Tree in the sandbox. The host's git has checked every object that the state names.
type work struct {
	Tree
	base  string // Tree.Base or what was last applied, with the pulls and pushes that have been merged
	state survey.State

	user     git.Host // the user's repository
	borrowed git.Host // the same, but it also sees the store and what has come in, and writes only to incoming
	bare     git.Host // the store, which has no attributes or settings of a project
	common   string   // the user's git folder that has the objects and refs
	incoming string   // a folder of objects in the store, for this command alone

	refs     map[string]string // the user's refs, and HEAD
	children []*work           // the submodules that are submodules both in the base and now
	attached bool              // it is the repository itself, or a child of an attached one
	tip      string            // the commit that pull delivers
}

func (w *work) main() survey.Checkout { return w.state.Checkouts[0] }

// prefix is what makes a path in this tree relative to the top folder.
func (w *work) prefix() string { return strings.TrimPrefix(w.Path+"/", "/") }

func (w *work) pathOf(submodule Tree) string { return strings.TrimPrefix(submodule.Path, w.prefix()) }

// gather brings the state of the repository and its submodules to the host.
func (r *review) gather(ctx context.Context) (err error) {
	if r.commands, err = files.OpenCommands(ctx, r.store, r.row); err != nil {
		return err
	}
	if r.holdAgent {
		if err := r.commands.Hold(ctx); err != nil {
			return err
		}
	}

	for i, tree := range r.record.Trees {
		w := &work{Tree: tree, base: cmp.Or(r.pulls.Applied[tree.Path], tree.Base), attached: i == 0}
		r.works = append(r.works, w)
		if err := r.prepareWork(ctx, w, StoreDir(r.store.Home, r.row.Name, i)); err != nil {
			return err
		}

		err := r.receiveWork(ctx, w)
		if i > 0 && errors.Is(err, survey.ErrAbsent) {
			r.works = r.works[:len(r.works)-1]
			err = os.RemoveAll(w.incoming)
		} else if err == nil {
			err = cmp.Or(r.followMerges(ctx, w), r.attach(ctx, w))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *review) prepareWork(ctx context.Context, w *work, store string) error {
	source, err := reopen(ctx, r.store, r.row, w.Path)
	if refusal, ok := errors.AsType[*fault.InputError](err); ok {
		return &fault.PullError{Err: refusal.Err, First: refusal.Fix}
	} else if err != nil {
		return err
	}
	dir := source.Top

	w.common, w.incoming = source.common, filepath.Join(store, "incoming")
	if err := os.RemoveAll(w.incoming); err != nil {
		return err
	}
	if err := errors.Join(
		os.MkdirAll(w.incoming+"/pack", 0o700), os.MkdirAll(w.incoming+"/info", 0o700),
		os.WriteFile(w.incoming+"/info/alternates", []byte("../objects\n"), 0o600),
	); err != nil {
		return err
	}
	w.user = git.NewHost(r.store.Getenv, dir).With("GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir))
	w.borrowed = w.user.With("GIT_OBJECT_DIRECTORY=" + w.incoming)
	w.bare = w.borrowed.In(store).With("GIT_DIR="+store, "GIT_ATTR_NOSYSTEM=1")

	listed, err := git.Output(ctx, w.user, "show-ref", "--head")
	if err != nil && !git.Exited(err, 1) { // That is its status when there are no refs.
		return err
	}
	w.refs = map[string]string{}
	for line := range strings.Lines(listed) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		w.refs[name] = id
	}
	return nil
}

// known returns revisions of which the host has every object, so that the sandbox need not send them.
func (w *work) known(ctx context.Context, latest string) ([]string, error) {
	var known []string
	for _, id := range w.refs {
		known = append(known, id)
	}
	// Git leaves out a commit's files only when it is asked for a child of that commit, or is told their tree.
	whole := []string{w.refs[latest]}
	if w.Head == "" || w.isWhole(ctx, w.Base) {
		whole = append(whole, w.Head, w.Base)
	}
	for _, id := range whole {
		if id != "" {
			known = append(known, id, id+"^{tree}")
		}
	}
	slices.Sort(known)
	return slices.Compact(known), context.Cause(ctx)
}

// isWhole reports whether the host still has all of a commit. The user's `git gc` may have pruned some of it.
func (w *work) isWhole(ctx context.Context, id string) bool {
	return w.checkConnected(ctx, []string{id}, w.userIDs(nil)) == nil
}

func (w *work) checkConnected(ctx context.Context, ids, known []string) error {
	_, err := git.Feed(ctx, w.borrowed, revisions(ids, known),
		"rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin")
	return err
}

// userIDs returns what the user's refs point to, but for the refs that skip accepts.
func (w *work) userIDs(skip func(name string) bool) (ids []string) {
	for name, id := range w.refs {
		if skip == nil || !skip(name) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (r *review) inside() git.Inside {
	return git.Inside{Guest: r.commands.Client, Dir: runtime.Workspace}
}

func (r *review) receiveWork(ctx context.Context, w *work) error {
	known, err := w.known(ctx, r.refName("latest"))
	if err != nil {
		return err
	}
	args := []string{filepath.Join(r.row.Settings.Repo.Guest, w.Path), cmp.Or(w.Head, survey.None), w.Base}
	for _, other := range r.record.Trees {
		if other.Path != w.Path && strings.HasPrefix(other.Path, w.prefix()) {
			args = append(args, w.pathOf(other))
		}
	}
	received, err := os.Create(filepath.Join(w.incoming, "received"))
	if err != nil {
		return err
	}
	defer received.Close()

	var objects int64
	err = readScript(ctx, r.inside(), survey.Script, args, revisions(known, nil), func(in *bufio.Reader) (err error) {
		if w.state, err = survey.Read(in, len(w.Base)); err != nil {
			return err
		}
		objects, err = pack.Copy(received, in, len(w.Base)/2, pack.Limits{
			Bytes: maxWorkBytes, Objects: maxWorkObjects, Inflated: maxWorkInflated, Object: maxWorkFile,
		})
		return err
	})
	if err != nil {
		return err
	}

	if objects > 0 {
		if _, err := received.Seek(0, io.SeekStart); err != nil {
			return err
		}
		index := git.Command{Args: []string{"index-pack", "--stdin", "--strict"}, Stdin: received}
		if err := w.borrowed.Run(ctx, index); err != nil {
			return err
		}
	}
	return w.checkState(ctx, known)
}

// readScript runs a script in the sandbox, and has read take in what it prints. A script that fails explains why
// its output was cut short, so its error wins.
func readScript(
	ctx context.Context, inside git.Inside, script string, args []string, input string, read func(*bufio.Reader) error,
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	printed, printing := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		command := git.Command{Args: args, Stdin: strings.NewReader(input), Stdout: printing}
		printing.CloseWithError(inside.Script(ctx, script, command))
	}()

	err := read(bufio.NewReaderSize(printed, 16<<10))
	cancel()
	printed.Close()
	<-ended
	if exit, ok := errors.AsType[*git.ExitError](err); ok {
		return exit
	}
	if err == nil || fault.IsDiskFull(err) || fault.HasType[*pack.LimitError](err) {
		return err
	}
	return &fault.PullError{Err: err}
}

// checkState makes sure that each id of the state is an object of the right type, with all that it refers to.
func (w *work) checkState(ctx context.Context, known []string) error {
	var ids, types []string
	expect := func(id, kind string) {
		if id != "" {
			ids, types = append(ids, id), append(types, kind)
		}
	}
	for _, c := range w.state.Checkouts {
		expect(c.Head, "commit")
		expect(c.Files, "tree")
		expect(c.Staged, "tree")
	}
	for _, id := range w.state.Stashes {
		expect(id, "commit")
	}
	for _, ref := range w.state.Refs {
		expect(ref.ID, "")
	}

	found, err := git.Feed(ctx, w.borrowed, revisions(ids, nil), "cat-file", "--batch-check=%(objecttype)")
	if err != nil {
		return err
	}
	for i, kind := range strings.Split(found, "\n") {
		if strings.HasSuffix(kind, " missing") || types[i] != "" && kind != types[i] {
			err := fmt.Errorf("the sandbox did not send the %s %s", cmp.Or(types[i], "object"), ids[i])
			return &fault.PullError{Err: err}
		}
	}
	if err := w.checkConnected(ctx, ids, known); err != nil {
		return err
	}

	// A few small trees that repeat each other can stand for more paths than any disk holds.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	list := []string{"ls-tree", "-r", "-t", "-z", "--name-only", w.main().Files}
	err = w.bare.Run(ctx, git.Command{Args: list, Stdout: &pathCounter{stop: stop}})
	return cmp.Or(context.Cause(ctx), err)
}

// A pathCounter stops the command that lists too many paths.
type pathCounter struct {
	paths, size int
	stop        context.CancelCauseFunc
}

func (c *pathCounter) Write(p []byte) (int, error) {
	c.paths, c.size = c.paths+bytes.Count(p, []byte{0}), c.size+len(p)
	if c.paths > maxWorkPaths || c.size > git.MaxOutput {
		limit := fmt.Sprintf("%d paths, or %d MiB of their names", maxWorkPaths, git.MaxOutput>>20)
		c.stop(&pack.LimitError{Limit: limit})
	}
	return len(p), nil
}

// attach makes a submodule the child of the tree that holds it, if it still is a submodule there.
func (r *review) attach(ctx context.Context, w *work) error {
	for _, parent := range slices.Backward(r.works) {
		if parent == w || !strings.HasPrefix(w.Path, parent.prefix()) {
			continue
		}
		for _, tree := range []string{parent.base, parent.main().Files} {
			entry, err := git.Output(ctx, parent.bare, "ls-tree", tree, "--", ":(literal)"+parent.pathOf(w.Tree))
			if err != nil || !strings.HasPrefix(entry, modeSubmodule) {
				return err
			}
		}
		parent.children, w.attached = append(parent.children, w), parent.attached
		break
	}
	return nil
}
