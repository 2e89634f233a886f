package repo

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"berth/journal"
	"berth/journal/crash"
	"berth/onboard/fault"
	"berth/onboard/repo/internal/git"
	"berth/onboard/state"
)

// Pulled is the outcome of a pull.
type Pulled struct {
	Difference
	Repo       string   `json:"repo"`
	Branch     string   `json:"branch,omitempty"` // "" if the work was applied
	Commit     string   `json:"commit"`           // of all the work
	Moved      bool     `json:"moved"`            // whether this pull made or moved the branch
	Applied    bool     `json:"applied"`
	Kept       []string `json:"kept,omitempty"`       // the refs that have the agent's other work
	Submodules []string `json:"submodules,omitempty"` // those with work to take in, on a branch of the same name
	Next       []string `json:"next,omitempty"`       // the command that takes the work in, if there is any
}

// Pull brings the agent's work into the user's repository: as the branch berth/NAME or, with apply, as changes to the
// working tree. Either way its commits are kept under refs/berth/NAME.
func Pull(ctx context.Context, store state.Store, q Request, apply bool) (p Pulled, err error) {
	err = underLock(ctx, store, q, "`berth pull`", func(ctx context.Context, r *review) error {
		p.Repo, p.Applied = r.row.Settings.Repo.Host, apply
		if p.Difference, err = r.difference(ctx); err != nil {
			return err
		}
		var delivered []*work
		for _, w := range slices.Backward(r.works) { // A commit comes after the submodules' commits that it names.
			if w.tip, err = r.composeTip(ctx, w); err != nil {
				return err
			}
			kept, hasWork, err := r.deliver(ctx, w)
			if err != nil {
				return err
			}
			if w.Path == "" {
				p.Kept, p.Commit = kept, w.tip
			} else if hasWork && (w.tip != w.refs["HEAD"] || len(kept) > 0) {
				p.Submodules = append(p.Submodules, w.Path)
			}
			if hasWork {
				delivered = append(delivered, w)
			}
		}

		if apply {
			err = r.apply(ctx)
		} else {
			p.Branch = r.branch()
			if p.Moved, err = r.moveBranches(ctx, delivered); err == nil {
				p.Next, err = r.nextCommand(ctx, len(p.Files) > 0)
			}
		}
		p.Warnings = r.allWarnings()
		return err
	})
	return p, err
}

func (r *review) branch() string { return "berth/" + r.row.Name }

// composeTip returns one commit of all the work: the agent's HEAD, or a commit on it with what is uncommitted.
func (r *review) composeTip(ctx context.Context, w *work) (string, error) {
	tree, err := w.filesWithChildren(ctx)
	if err != nil {
		return "", err
	}
	var parents []string
	head, latest := w.main().Head, w.refs[r.refName("latest")]
	if head != "" {
		parents = append(parents, head)
	}

	if slices.Contains(r.pulls.Placed, latest) {
		described, err := git.Output(ctx, w.borrowed, "rev-list", "-1", "--format=%T %P", latest, "--")
		if err != nil {
			return "", err
		}
		earlier := strings.Fields(described)[2:] // Git begins with "commit ID".
		if earlier[0] == tree && (latest == head || head == "" || slices.Contains(earlier[1:], head)) {
			return latest, nil
		}

		// The agent does not have the commit of its uncommitted work, and may have rewritten others. If the user has
		// merged those, they stay in the history, or the next merge would conflict with them.
		merged := r.mergedPull(ctx, w)
		if merged != "" && !w.reaches(ctx, w.Base, merged) && (head == "" || !w.reaches(ctx, head, merged)) {
			parents = append(parents, merged)
		}
	}

	message := "Uncommitted work of the sandbox " + r.row.Name
	if head != "" {
		switch committed, err := w.treeOf(ctx, head); {
		case err != nil:
			return "", err
		case committed == tree && len(parents) == 1:
			return head, nil
		case committed == tree:
			message = "Merge the earlier pull of the sandbox " + r.row.Name
		}
	}
	author := w.borrowed
	if _, err := git.Output(ctx, author, "var", "GIT_AUTHOR_IDENT"); err != nil {
		author = asBerth(author)
	}
	return commitTree(ctx, author, tree, parents, message)
}

// filesWithChildren returns the tree of the agent's files, with each submodule at the commit that the diff shows.
func (w *work) filesWithChildren(ctx context.Context) (string, error) {
	if len(w.children) == 0 {
		return w.main().Files, nil
	}
	var moves []change
	for _, child := range w.children {
		moves = append(moves, change{path: w.pathOf(child.Tree), to: treeEntry{modeSubmodule, child.tip}})
	}
	return w.editTree(ctx, w.main().Files, moves)
}

// deliver copies a tree's work into the user's repository, and keeps it under refs/berth/NAME. It returns the refs of
// the extras, and false for a submodule in which nothing has ever happened.
func (r *review) deliver(ctx context.Context, w *work) (kept []string, delivered bool, err error) {
	// A branch that only an earlier pull has brought is kept by its name too, since berth/NAME may be rewound.
	safe, err := r.safeIDs(ctx, w, func(name string) bool {
		return strings.HasPrefix(name, r.refName("")) || name == "refs/heads/"+r.branch()
	})
	if err != nil {
		return nil, false, err
	}
	extras, err := r.extras(ctx, w, safe)
	if err != nil || w.Path != "" && w.tip == w.Head && len(extras) == 0 && w.refs[r.refName("latest")] == "" {
		return nil, false, err
	}
	wanted := map[string]string{r.refName("latest"): w.tip}
	for _, e := range extras {
		if wanted[e.ref] = e.id; e.id != w.main().Head {
			kept = append(kept, e.ref)
		}
	}

	ids := slices.Sorted(maps.Values(wanted))
	if err := r.copyObjects(ctx, w, ids); err != nil {
		return nil, false, err
	}
	placed := slices.Compact(slices.Sorted(slices.Values(append(ids, r.pulls.Placed...))))
	if len(placed) > len(r.pulls.Placed) {
		r.pulls.Placed = placed
		if err := r.savePulls(); err != nil {
			return nil, false, err
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept), true, r.keepRefs(ctx, w, wanted)
}

// copyObjects gives the user's repository all that ids reach, and the large files that go with it.
func (r *review) copyObjects(ctx context.Context, w *work, ids []string) error {
	input := revisions(ids, w.userIDs(nil))
	novel, err := git.Feed(ctx, w.borrowed, input,
		"rev-list", "--objects", "--no-object-names", "--missing=allow-promisor", "--stdin")
	if err != nil || novel == "" {
		return err
	}
	if err := r.copyLargeFiles(ctx, w, novel+"\n"); err != nil {
		return err
	}

	outgoing, err := os.Create(filepath.Join(w.incoming, "outgoing"))
	if err != nil {
		return err
	}
	defer outgoing.Close()
	if err := w.borrowed.Run(ctx, git.Command{
		Args:  []string{"pack-objects", "-q", "--revs", "--stdout", "--delta-base-offset", "--missing=allow-promisor"},
		Stdin: strings.NewReader(input), Stdout: outgoing,
	}); err != nil {
		return err
	}
	if _, err := outgoing.Seek(0, io.SeekStart); err != nil {
		return err
	}
	crash.Point("before pulled objects")
	defer crash.Point("after pulled objects")
	return w.user.Run(ctx, git.Command{Args: []string{"index-pack", "--stdin"}, Stdin: outgoing})
}

// keepRefs points refs under refs/berth/NAME at ids. It keeps under earlier/ what a former sandbox with this name has
// left at one of them, and a ref whose name is in the way, as heads/a is of heads/a/b.
func (r *review) keepRefs(ctx context.Context, w *work, wanted map[string]string) error {
	folders := map[string]bool{}
	for name := range wanted {
		for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
	}
	var saves, deletions []string
	for name, id := range w.refs {
		if !strings.HasPrefix(name, r.refName("")) {
			continue
		}
		inTheWay := folders[name]
		for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
			inTheWay = inTheWay || wanted[dir] != ""
		}
		replaced := cmp.Or(wanted[name], id) != id
		if inTheWay || replaced && !slices.Contains(r.pulls.Placed, id) && !w.reaches(ctx, wanted[name], id) {
			saves = append(saves, "update "+r.refName("earlier/"+id[:12])+" "+id)
		}
		if inTheWay {
			deletions = append(deletions, "delete "+name+" "+id)
		}
	}

	var updates []string
	for name, id := range wanted {
		if w.refs[name] != id {
			updates = append(updates, "update "+name+" "+id)
		}
	}
	for _, orders := range [][]string{saves, deletions, updates} {
		if err := w.updateRefs(ctx, orders...); err != nil {
			return err
		}
	}
	return nil
}

// updateRefs carries out orders of `git update-ref --stdin` in the user's repository, all or none.
//
// It returns once they are on the disk, since `destroy` then deletes the only other copy of the work. Git syncs no
// folder, and a ref only if it is told to: a power cut would leave an empty ref, which breaks `git fetch` and `git gc`.
func (w *work) updateRefs(ctx context.Context, orders ...string) error {
	if len(orders) == 0 {
		return nil
	}
	slices.Sort(orders)
	input := "start\n" + strings.Join(slices.Compact(orders), "\n") + "\ncommit\n"
	crash.Point("before pulled refs")
	defer crash.Point("after pulled refs")

	if err := journal.SyncFileSystem(w.common); err != nil { // The objects come before the refs that name them.
		return err
	}
	syncing := w.user.With("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.fsync", "GIT_CONFIG_VALUE_0=reference")
	_, err := git.Feed(ctx, syncing, input, "update-ref", "--no-deref", "--create-reflog", "-m", "berth pull", "--stdin")
	if err != nil {
		return err
	}
	return journal.SyncFileSystem(w.common)
}

// moveBranches points berth/NAME at each tip, unless one of the branches is the user's to move.
func (r *review) moveBranches(ctx context.Context, works []*work) (moved bool, err error) {
	ref := "refs/heads/" + r.branch()
	var moving []*work
	for _, w := range works {
		now := w.refs[ref]
		ours := now == "" || slices.Contains(r.pulls.Placed, now)
		if now == w.tip || !ours && w.reaches(ctx, now, w.tip) {
			continue
		}

		refusal := &fault.BranchError{Dir: w.user.Dir, Branch: r.branch(), Latest: r.refName("latest")}
		if refusal.CheckedOut, err = w.worktreeOn(ctx, ref); err != nil {
			return false, err
		}
		if w.refs["refs/heads/berth"] != "" {
			refusal.Branch = "berth"
		}
		if refusal.Branch == "berth" || refusal.CheckedOut != "" || !ours && !w.reaches(ctx, w.tip, now) {
			return false, refusal
		}
		moving = append(moving, w)
	}

	for _, w := range moving {
		was := cmp.Or(w.refs[ref], strings.Repeat("0", len(w.tip)))
		if err := w.updateRefs(ctx, "update "+ref+" "+w.tip+" "+was); err != nil {
			return false, err
		}
	}
	return len(moving) > 0, nil
}

// worktreeOn returns the user's working tree that has a branch checked out, or "".
func (w *work) worktreeOn(ctx context.Context, ref string) (string, error) {
	return git.Output(ctx, w.user, "for-each-ref", "--format=%(worktreepath)", ref)
}

// nextCommand returns the merge, or the apply if uncommitted work of the user's would make git refuse the merge.
func (r *review) nextCommand(ctx context.Context, changed bool) ([]string, error) {
	w := r.works[0]
	merge, apply := []string{"git", "merge", r.branch()}, fault.Command("pull", r.row.Name, "--apply")
	head := w.refs["HEAD"]
	if head != "" && w.reaches(ctx, head, w.tip) || !changed && (w.main().Head == w.Head || w.base != w.Base) {
		return nil, nil
	}
	forked, _ := git.Output(ctx, w.borrowed, "merge-base", "HEAD", w.tip)
	if forked == "" { // The user has no commit yet, or the histories are unrelated.
		return apply, nil
	}

	incoming, err := w.changes(ctx, forked, w.tip)
	if err != nil {
		return nil, err
	}
	touched := map[string]bool{}
	for _, c := range incoming {
		touched[c.path] = true
	}
	status, err := git.Output(ctx, w.user,
		"status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules")
	for line := range strings.SplitSeq(status, "\x00") {
		if len(line) < 4 {
			continue
		}
		// Only a fast-forward can go past staged changes.
		if staged := line[0] != ' ' && line[0] != '?'; touched[line[3:]] || staged && forked != head {
			return apply, err
		}
	}
	return merge, err
}
