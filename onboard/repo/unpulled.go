package repo

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"berth/onboard/prose"
	"berth/onboard/repo/internal/git"
	"berth/onboard/repo/internal/survey"
	"berth/onboard/state"
	"berth/registry"
)

// Unpulled says what work is only in a sandbox's clone, as phrases such as "2 commits" and "the branch topic".
// It asks the user's repository, so work that was pulled and has since been deleted there counts. An error means
// that nobody can tell. The caller holds the name's lock, and the row has a repository.
func Unpulled(ctx context.Context, store state.Store, row registry.Row) ([]string, error) {
	return findUnpulled(ctx, store, row, false)
}

// StopIfPulled is Unpulled while the sandbox's processes are held still. If there is no such work it ends them where
// they stand, so that the answer stays true.
func StopIfPulled(ctx context.Context, store state.Store, row registry.Row) ([]string, error) {
	return findUnpulled(ctx, store, row, true)
}

func findUnpulled(ctx context.Context, store state.Store, row registry.Row, stop bool) (lost []string, err error) {
	err = withReview(ctx, store, row, func(ctx context.Context, r *review) error {
		r.holdAgent = stop
		if r.pulls.Applying.Bases != nil {
			lost = append(lost, "a `berth pull --apply` that was cut short")
		}
		if err := r.gather(ctx); err != nil {
			return err
		}
		for _, w := range r.works {
			found, err := r.unpulled(ctx, w)
			if err != nil {
				return err
			}
			for _, what := range found {
				if w.Path != "" {
					what += " in the submodule " + w.Path
				}
				lost = append(lost, what)
			}
		}
		for _, path := range r.leftBehind() {
			lost = append(lost, fmt.Sprintf("the nested repository %q "+
				"(no pull brings all of it: save it with `%s`, then use --discard)", path, r.copyCommand()))
		}
		if stop && len(lost) == 0 {
			return r.commands.StopSandbox(ctx)
		}
		return nil
	})
	return lost, err
}

func (r *review) unpulled(ctx context.Context, w *work) (lost []string, err error) {
	safe, err := r.safeIDs(ctx, w, nil)
	if err != nil {
		return nil, err
	}
	if head := w.main().Head; head != "" {
		count, err := git.Feed(ctx, w.borrowed, revisions([]string{head}, safe), "rev-list", "--count", "--stdin")
		if err != nil {
			return nil, err
		}
		if n, _ := strconv.Atoi(count); n > 0 {
			lost = append(lost, prose.Count(n, "commit"))
		}
	}

	kept := false
	for _, commit := range []string{w.main().Head, w.base, w.refs[r.refName("latest")]} {
		if commit == "" || kept {
			continue
		}
		changes, err := w.changes(ctx, commit, w.main().Files)
		if err != nil {
			return nil, err
		}
		kept = len(changes) == 0
	}
	if !kept {
		lost = append(lost, "uncommitted changes")
	}

	extras, err := r.extras(ctx, w, safe)
	for _, extra := range extras {
		if extra.id != w.main().Head {
			lost = append(lost, extra.what)
		}
	}
	return slices.Compact(lost), err
}

// safeIDs returns what needs no pull: all that was handed over, and what the user's refs have, but for those that
// skip accepts.
func (r *review) safeIDs(ctx context.Context, w *work, skip func(name string) bool) ([]string, error) {
	given, err := os.ReadFile(filepath.Join(filepath.Dir(w.incoming), "given"))
	if err != nil {
		return nil, err
	}
	ids := []string{w.Base}
	for line := range strings.Lines(string(given)) {
		id, _, _ := strings.Cut(line, " ")
		ids = append(ids, id)
	}

	// Git refuses an id that the user has since pruned.
	found, err := git.Feed(ctx, w.borrowed, revisions(ids, nil), "cat-file", "--batch-check=%(objectname)")
	ids = slices.DeleteFunc(strings.Split(found, "\n"), func(id string) bool { return strings.Contains(id, " ") })
	return append(ids, w.userIDs(skip)...), err
}

// An extra is work beside the agent's HEAD and files.
type extra struct {
	id   string
	ref  string // where pull keeps it
	what string // for a person
}

// extras returns the agent's other work that the safe ids do not reach.
func (r *review) extras(ctx context.Context, w *work, safe []string) (extras []extra, err error) {
	for _, ref := range w.state.Refs {
		what := strings.NewReplacer("refs/heads/", "the branch ", "refs/tags/", "the tag ").Replace(ref.Name)
		place := strings.TrimPrefix(ref.Name, "refs/")
		if what == ref.Name || !strings.HasPrefix(what, "the ") {
			place, what = "other/"+place, ref.Name
		}
		extras = append(extras, extra{ref.ID, r.refName(place), what})
	}
	for _, id := range w.state.Stashes {
		extras = append(extras, extra{id, r.refName("stashes/" + id[:12]), "stashed changes"})
	}
	for i, c := range w.state.Checkouts {
		more, err := r.checkoutExtras(ctx, w, c, i == 0)
		if err != nil {
			return nil, err
		}
		extras = append(extras, more...)
	}
	if len(extras) == 0 {
		return nil, nil
	}

	var ids []string
	for _, e := range extras {
		ids = append(ids, e.id)
	}
	listed, err := git.Feed(ctx, w.borrowed, revisions(ids, safe),
		"rev-list", "--objects", "--no-object-names", "--filter=tree:0", "--missing=allow-any", "--stdin")
	novel := map[string]bool{}
	for id := range strings.FieldsSeq(listed) {
		novel[id] = true
	}
	return slices.DeleteFunc(extras, func(e extra) bool { return !novel[e.id] }), err
}

// checkoutExtras returns commits for an index that differs from both HEAD and the files, and for another worktree.
func (r *review) checkoutExtras(
	ctx context.Context, w *work, c survey.Checkout, main bool,
) (extras []extra, err error) {
	var parents []string
	committed, err := git.Output(ctx, w.bare, "hash-object", "-t", "tree", os.DevNull)
	if c.Head != "" {
		parents = []string{c.Head}
		committed, err = w.treeOf(ctx, c.Head)
	}
	if err != nil {
		return nil, err
	}

	keep := func(tree, folder, what string) error {
		// A fixed author and date give the same work the same id, so that a later command finds it pulled.
		fixed := asBerth(w.bare).With("GIT_AUTHOR_DATE=@0 +0000", "GIT_COMMITTER_DATE=@0 +0000")
		id, err := commitTree(ctx, fixed, tree, parents, "Keep "+what)
		if err == nil {
			extras = append(extras, extra{id, r.refName(folder + id[:12]), what})
		}
		return err
	}
	if c.Staged != "" && c.Staged != committed && c.Staged != c.Files && (!main || w.stagedByAgent(ctx)) {
		if err := keep(c.Staged, "staged/", "staged changes"); err != nil {
			return nil, err
		}
	}
	const what = "work in another worktree"
	switch {
	case main:
	case c.Files != "" && c.Files != committed:
		err = keep(c.Files, "worktrees/", what)
	case c.Head != "":
		extras = append(extras, extra{c.Head, r.refName("worktrees/" + c.Head[:12]), what})
	}
	return extras, err
}

// stagedByAgent reports whether the index has a file that is not in HEAD, the working files or the base.
func (w *work) stagedByAgent(ctx context.Context) bool {
	differs := map[string]int{}
	others := []string{cmp.Or(w.main().Head, w.Base), w.main().Files, w.Base}
	for _, other := range others {
		changes, err := w.changes(ctx, other, w.main().Staged)
		if err != nil {
			return true // When in doubt, it is kept.
		}
		for _, c := range changes {
			differs[c.path]++
			if c.to.mode != modeMissing && differs[c.path] == len(others) {
				return true
			}
		}
	}
	return false
}

// refName returns one of the refs that pull keeps in the user's repository.
func (r *review) refName(name string) string { return "refs/berth/" + r.row.Name + "/" + name }
