package repo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"berth/journal/crash"
	"berth/onboard/fault"
	"berth/onboard/repo/internal/git"
	"berth/onboard/repo/internal/pack"
	"berth/onboard/repo/internal/worktree"
)

// draftsPrefix begins the name of the folder in which an apply prepares the new files. It is in the working tree,
// so that they can be renamed into place.
const draftsPrefix = ".berth-apply-"

func (r *review) draftsDir() string { return draftsPrefix + r.record.ID }

func (r *review) openWorkingTree() (worktree.Tree, error) {
	root, err := os.OpenRoot(r.row.Settings.Repo.Host)
	return worktree.Tree{Root: root}, err
}

// apply merges the difference into the user's files. All that can fail for a reason comes before the first change:
// it puts every new file on the disk as a draft, records the intent, and then only renames and deletes.
func (r *review) apply(ctx context.Context) error {
	tree, err := r.openWorkingTree()
	if err != nil {
		return err
	}
	defer tree.Close()

	intent, err := r.planApply(ctx, tree)
	if err == nil && len(intent.Steps) == 0 && maps.Equal(intent.Bases, r.pulls.Applied) {
		return tree.RemoveDrafts(r.draftsDir())
	}
	if err != nil {
		_ = tree.RemoveDrafts(r.draftsDir()) // The next command tries again.
		return err
	}
	r.pulls.Applying = intent
	if err := r.savePulls(); err != nil {
		return err
	}
	return r.finishApplying()
}

func (r *review) planApply(ctx context.Context, tree worktree.Tree) (Applying, error) {
	intent := Applying{Bases: map[string]string{}}
	maps.Copy(intent.Bases, r.pulls.Applied)
	if err := tree.Mkdir(r.draftsDir(), 0o700); err != nil {
		return intent, err
	}
	if err := tree.WriteFile(r.draftsDir()+"/.gitignore", []byte("*\n"), 0o600); err != nil {
		return intent, err
	}

	var conflicts, submodules []string
	var changed []*work
	for _, w := range r.shown() {
		changes, err := w.changes(ctx, w.base, w.tip)
		if err != nil {
			return intent, err
		}
		if len(changes) == 0 {
			continue
		}
		m := merger{work: w, tree: tree, drafts: r.draftsDir() + "/files"}
		if err := m.plan(ctx, changes); err != nil {
			return intent, err
		}
		intent.Steps, conflicts = append(intent.Steps, m.steps...), append(conflicts, m.conflicts...)
		intent.Bases[w.Path], changed, submodules = w.tip, append(changed, w), append(submodules, m.submodules...)
	}
	if len(submodules) > 0 {
		return intent, &fault.ApplyError{Paths: submodules, Submodules: true}
	}

	// A repository can hold the state folder, as one of a whole home folder does.
	private := strings.ToLower(resolve(r.store.Home.Dir())) + "/"
	for _, step := range intent.Steps {
		if strings.HasPrefix(strings.ToLower(filepath.Join(tree.Name(), step.Path)), private) {
			conflicts = append(conflicts, step.Path)
		}
	}
	blocked, err := tree.Blocked(intent.Steps)
	if err != nil {
		return intent, &fault.PullError{Err: err, First: "make that folder writable"}
	}
	conflicts = append(conflicts, blocked...)
	if len(conflicts) > 0 {
		slices.Sort(conflicts)
		return intent, &fault.ApplyError{Paths: slices.Compact(conflicts)}
	}
	if err := tree.SyncDrafts(intent.Steps, r.draftsDir()+"/files"); err != nil {
		return intent, err
	}
	for _, w := range changed { // The new base has to outlast the next pull, and `git gc`.
		if err := w.updateRefs(ctx, "update "+r.refName("applied/"+w.tip[:12])+" "+w.tip); err != nil {
			return intent, err
		}
	}
	return intent, nil
}

// finishApplying carries out the recorded intent, if there is one, and removes the drafts.
func (r *review) finishApplying() error {
	tree, err := r.openWorkingTree()
	intent := r.pulls.Applying
	if err != nil {
		return &fault.PullError{Err: err, First: "put your repository back there"}
	}
	defer tree.Close()

	if intent.Bases != nil {
		changed, err := tree.Take(intent.Steps, r.draftsDir()+"/files")
		if err != nil {
			return &fault.PullError{Err: err, First: "make that file writable, so that the apply can finish"}
		}
		r.pulls.Applying = Applying{}
		if len(changed) == 0 {
			r.pulls.Applied = intent.Bases
		} else { // The base stays, so that the next apply merges these files again.
			r.warnings = append(r.warnings, fmt.Sprintf("%q changed during the apply and was left alone; "+
				"run `berth pull %s --apply` again", changed, r.row.Name))
		}
		if err := r.savePulls(); err != nil {
			return err
		}
	}
	return tree.RemoveDrafts(r.draftsDir())
}

// A merger plans the steps for one tree.
type merger struct {
	*work
	tree   worktree.Tree
	drafts string

	steps      []worktree.Step
	conflicts  []string
	submodules []string // those that only a merge can add, remove or move to another commit
}

// An edit is a change, with what the user has at its path now.
type edit struct {
	change
	look string // as worktree.Tree.Look says
	// The user's file as git would store it, and as it is. Git does not convert the line ends of a file that was
	// committed with CRLF, so either may be the one to compare.
	cleaned, raw string
}

func (e edit) isLink() bool { return strings.HasPrefix(e.look, "link ") }

func (e edit) isAbsent() bool { return e.look == worktree.Missing || e.look == worktree.Folder }

// has reports whether the user has the content of an entry.
func (e edit) has(entry treeEntry) bool {
	if entry.mode == modeMissing {
		return e.isAbsent()
	}
	return e.isLink() == (entry.mode == modeLink) && (e.cleaned == entry.id || e.raw == entry.id)
}

func (m *merger) plan(ctx context.Context, changes []change) error {
	changes, err := m.withoutSubmodules(ctx, changes)
	if err != nil || len(m.submodules) > 0 {
		return err
	}
	edits, err := m.lookAt(ctx, changes)
	if err != nil {
		return err
	}

	var writes []edit
	for _, e := range edits {
		switch {
		case e.has(e.to) && (e.isAbsent() || e.isLink() || e.from.mode == e.to.mode):
			continue
		case e.has(e.from), e.has(e.to):
		default:
			if e.to.id, err = m.mergeText(ctx, e); err != nil {
				return err
			}
		}
		switch {
		case e.to.id == "", strings.HasPrefix(strings.ToLower(e.path), draftsPrefix):
			m.conflicts = append(m.conflicts, m.prefix()+e.path)
		case e.to.mode == modeMissing:
			m.steps = append(m.steps, worktree.Step{Path: m.prefix() + e.path, Was: e.look})
		default:
			writes = append(writes, e)
		}
	}
	if len(writes) == 0 {
		return nil
	}
	return m.writeDrafts(ctx, writes)
}

// withoutSubmodules returns the changes to files. It notes each change to a submodule that the user's index lacks.
func (m *merger) withoutSubmodules(ctx context.Context, changes []change) (files []change, err error) {
	for _, c := range changes {
		if c.from.mode != modeSubmodule && c.to.mode != modeSubmodule {
			files = append(files, c)
			continue
		}
		listed, err := git.Output(ctx, m.user, "ls-files", "--stage", "-z", "--", ":(literal)"+c.path)
		if err != nil {
			return nil, err
		}
		entry, _, _ := strings.Cut(listed, "\x00")
		isSubmodule := strings.HasPrefix(entry, modeSubmodule) && strings.HasSuffix(entry, "\t"+c.path)
		switch {
		case isSubmodule != (c.to.mode == modeSubmodule), isSubmodule && strings.Fields(entry)[1] != c.to.id:
			m.submodules = append(m.submodules, m.prefix()+c.path)
		case !isSubmodule && c.to.mode != modeMissing: // A file has taken the submodule's place.
			files = append(files, change{c.path, treeEntry{mode: modeMissing}, c.to})
		}
	}
	return files, nil
}

func (m *merger) lookAt(ctx context.Context, changes []change) (edits []edit, err error) {
	var regular []int
	var paths strings.Builder
	for _, c := range changes {
		e := edit{change: c}
		if e.look, err = m.tree.Look(m.prefix() + c.path); err != nil {
			return nil, err
		}
		switch {
		case e.isLink():
			target, err := m.tree.Readlink(m.prefix() + c.path)
			if err != nil {
				return nil, err
			}
			if e.raw, err = git.Feed(ctx, m.bare, target, "hash-object", "--stdin"); err != nil {
				return nil, err
			}
		case !e.isAbsent() && e.look != worktree.Special:
			regular = append(regular, len(edits))
			paths.WriteString(`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(c.path) + "\"\n")
		}
		edits = append(edits, e)
	}

	cleaned, err := git.Feed(ctx, m.borrowed, paths.String(),
		"-c", "core.safecrlf=false", "hash-object", "-w", "--stdin-paths")
	if err != nil {
		return nil, err
	}
	raw, err := git.Feed(ctx, m.borrowed, paths.String(), "hash-object", "--no-filters", "--stdin-paths")
	if err != nil {
		return nil, err
	}
	cleanedIDs, rawIDs := strings.Fields(cleaned), strings.Fields(raw)
	for i, at := range regular {
		edits[at].cleaned, edits[at].raw = cleanedIDs[i], rawIDs[i]
	}
	return edits, nil
}

// mergeText returns a blob with both the user's and the agent's changes to a file, or "" if they conflict.
func (m *merger) mergeText(ctx context.Context, e edit) (string, error) {
	if e.cleaned == "" || !strings.HasPrefix(e.from.mode, "100") || !strings.HasPrefix(e.to.mode, "100") {
		return "", nil
	}
	if e.from.id == e.to.id { // The agent changed only the mode.
		return e.cleaned, nil
	}

	var sides []string
	for i, id := range []string{e.cleaned, e.from.id, e.to.id} {
		side, err := os.Create(filepath.Join(m.incoming, fmt.Sprint("side", i)))
		if err != nil {
			return "", err
		}
		err = m.bare.Run(ctx, git.Command{Args: []string{"cat-file", "blob", id}, Stdout: side})
		if err = cmp.Or(err, side.Close()); err != nil {
			return "", err
		}
		sides = append(sides, side.Name())
	}
	// Git fails both for conflicts and for binary files.
	_, err := git.Output(ctx, m.bare, append([]string{"merge-file", "-q"}, sides...)...)
	if fault.HasType[*git.ExitError](err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return git.Output(ctx, m.bare, "hash-object", "-w", "--no-filters", sides[0])
}

// writeDrafts has git write the new files as a checkout would, with the user's line ends and large files.
func (m *merger) writeDrafts(ctx context.Context, writes []edit) error {
	var changes []change
	var ids strings.Builder
	for _, e := range writes {
		changes = append(changes, e.change)
		fmt.Fprintln(&ids, e.to.id)
	}
	sizes, err := git.Feed(ctx, m.bare, ids.String(), "cat-file", "--batch-check=%(objectsize)")
	if err != nil {
		return err
	}
	var total int64
	for word := range strings.FieldsSeq(sizes) {
		size, _ := strconv.ParseInt(word, 10, 64)
		total += size
		if total > maxWorkInflated {
			return &pack.LimitError{Limit: fmt.Sprint(maxWorkInflated>>30, "GiB of files to apply")}
		}
	}

	index := m.scratchIndex("apply-index")
	if err := stage(ctx, index, changes); err != nil {
		return err
	}
	prefix := "--prefix=" + filepath.Join(m.tree.Name(), m.drafts, m.Path) + "/"
	if _, err := git.Output(ctx, index, "checkout-index", "--all", prefix); err != nil {
		return err
	}
	crash.Point("after the drafts of an apply")

	for _, e := range writes {
		step := worktree.Step{Path: m.prefix() + e.path, Was: e.look}
		draft := path.Join(m.drafts, step.Path)
		if err := m.keepPermissions(e, step.Path, draft); err != nil {
			return err
		}
		if step.Will, err = m.tree.Look(draft); err != nil {
			return err
		}
		if step.Will == worktree.Missing { // Git has passed over a name that this system cannot have.
			m.conflicts = append(m.conflicts, step.Path)
		}
		m.steps = append(m.steps, step)
	}
	return nil
}

// keepPermissions gives a draft the permissions of the file that it replaces, but for the agent's change to them.
func (m *merger) keepPermissions(e edit, name, draft string) error {
	if e.cleaned == "" || e.to.mode == modeLink {
		return nil
	}
	info, err := m.tree.Lstat(name)
	if err != nil {
		return err
	}
	permissions := info.Mode().Perm()
	if e.from.mode != e.to.mode {
		permissions &^= 0o111
		if e.to.mode == modeProgram {
			permissions |= permissions & 0o444 >> 2
		}
	}
	return m.tree.Chmod(draft, permissions)
}
