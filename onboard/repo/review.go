package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"berth/journal"
	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/repo/internal/git"
	"berth/onboard/repo/internal/pack"
	"berth/onboard/repo/internal/worktree"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
)

// reviewTimeout limits a diff or a pull. The agent chooses what git runs in the sandbox, and it may never end.
const reviewTimeout = 30 * time.Minute

// Pulls is what earlier pulls of a clone have done.
type Pulls struct {
	Clone string `json:"clone"` // the Record's ID
	// Placed has the ids at which Berth has pointed the user's refs. Only such a ref is Berth's to rewind.
	Placed []string `json:"placed,omitempty"`
	// Applied has a commit of what was last applied, by the Tree's Path. It takes the place of the Tree's Base.
	Applied  map[string]string `json:"applied,omitempty"`
	Applying Applying          `json:"applying,omitzero"`
}

// Applying is the intent to change the user's files. Every draft is complete before it is recorded.
type Applying struct {
	Steps []worktree.Step   `json:"steps,omitempty"`
	Bases map[string]string `json:"bases,omitempty"` // what Applied becomes
}

// Format names the stored form.
func (Pulls) Format() (string, int) { return "pulls", 1 }

func loadPulls(path, clone string) (Pulls, error) {
	read, err := journal.NewDecoder(journal.KindOf[Pulls]()).ReadDocument(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Pulls{}, err
	}
	if pulls, _ := read.(Pulls); pulls.Clone == clone {
		return pulls, nil
	}
	return Pulls{Clone: clone}, nil
}

// A review has the agent's work on the host for the length of one command, which holds the name's lock.
type review struct {
	store  state.Store
	row    registry.Row
	record Record
	pulls  Pulls

	holdAgent bool // the sandbox's processes stand still until the review ends
	commands  *files.Commands
	works     []*work // in the record's order, without the submodules that are no longer checked out
	warnings  []string
}

// underLock runs a command on a sandbox's work, after finishing an apply that was cut short.
func underLock(
	ctx context.Context, store state.Store, q Request, command string, do func(context.Context, *review) error,
) error {
	lock, s, err := store.LockPublished(ctx, q.Name, q.Wait, command)
	if err != nil {
		return err
	}
	defer lock.Release()
	if !s.Row.Settings.Repo.Exists() {
		return fault.ErrNoRepo
	}

	return withReview(ctx, store, s.Row, func(ctx context.Context, r *review) error {
		if r.pulls.Applying.Bases != nil {
			r.warnings = append(r.warnings, "an earlier `berth pull --apply` was cut short, and is now finished")
		}
		if err := r.finishApplying(); err != nil {
			return err
		}
		if err := r.gather(ctx); err != nil {
			return err
		}
		return do(ctx, r)
	})
}

// A Request names the sandbox whose work is wanted.
type Request struct {
	Name string
	Wait time.Duration // for the name's lock
}

func withReview(
	ctx context.Context, store state.Store, row registry.Row, do func(context.Context, *review) error,
) (err error) {
	tooLong := &fault.PullError{Err: errors.New("git ran past the limit of " + fault.ShortDuration(reviewTimeout))}
	ctx, cancel := context.WithTimeoutCause(ctx, reviewTimeout, tooLong)
	defer cancel()

	r := &review{store: store, row: row}
	if r.record, err = Load(store.Home, row.Name); err != nil {
		return err
	}
	if r.pulls, err = loadPulls(r.pullsPath(), r.record.ID); err != nil {
		return err
	}
	defer r.close()

	if err = do(ctx, r); err == nil {
		return nil
	}
	err = cmp.Or(context.Cause(ctx), err)
	switch {
	case fault.HasType[*pack.LimitError](err):
		const first = "take the large files out of the agent's commits, or have git ignore them; `berth cp` fetches them"
		return &fault.PullError{Err: err, First: first}
	case errors.Is(err, git.ErrTooMuch):
		return &fault.PullError{Err: err, First: "have git ignore the large files, which `berth diff --stat` lists"}
	case fault.HasType[*git.ExitError](err):
		return &fault.PullError{Err: err}
	}
	return err
}

func (r *review) close() {
	if r.commands != nil {
		r.commands.Close()
	}
	for _, w := range r.works {
		_ = os.RemoveAll(w.incoming) // The next command tries again.
	}
}

func (r *review) pullsPath() string {
	return filepath.Join(r.store.Home.Repo(r.row.Name), "pulls.json")
}

func (r *review) savePulls() error { return journal.WriteDocument(r.pullsPath(), r.pulls) }

// shown returns the repository, and the submodules that are still part of it.
func (r *review) shown() []*work {
	return slices.DeleteFunc(slices.Clone(r.works), func(w *work) bool { return !w.attached })
}

// leftBehind returns the nested repositories that have work which pull does not bring.
func (r *review) leftBehind() (paths []string) {
	for _, w := range r.works {
		for _, nested := range w.state.Left {
			paths = append(paths, w.prefix()+nested)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// allWarnings is what the user should know of any diff or pull.
func (r *review) allWarnings() []string {
	warnings := r.warnings
	for _, path := range r.leftBehind() {
		warnings = append(warnings, fmt.Sprintf("the nested repository %q has commits or changes of its own "+
			"that no pull brings; `%s` saves them", path, r.copyCommand()))
	}
	return warnings
}

// copyCommand saves what pull does not bring. It names no path that the agent chose, since people paste it.
func (r *review) copyCommand() string {
	return "berth cp " + r.row.Name + ":" + runtime.Workspace + " DIR"
}
