package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"berth/onboard/fault"
	"berth/onboard/state"
	"berth/runtime/snapshot"
)

// An UndoRequest is one command line of `berth undo`.
type UndoRequest struct {
	Name    string
	Redo    bool
	Further bool // steps that have no checkpoint may be taken back too
	Agreed  Step // what the user said yes to, if they were asked
	Wait    time.Duration
}

// The actions of an UndoResult.
const (
	ActionUndo = "undo"
	ActionRedo = "redo"
)

// An UndoResult says which step was undone or redone, and how many more can be.
type UndoResult struct {
	Name   string `json:"name"`
	Action string `json:"action"`
	Step   Step   `json:"step"`
	// Resumed says that an earlier command had replaced the files, and that this one only finished its work.
	Resumed  bool     `json:"resumed,omitempty"`
	Undoable int      `json:"undoable"`
	Redoable int      `json:"redoable"`
	Warnings []string `json:"warnings,omitempty"`
}

// String names a step in a sentence. The prompt is quoted, so that it cannot command a terminal.
func (s Step) String() string {
	nouns := map[StepKind]string{StepAsk: "the turn", StepChat: "the chat turn", StepLaunch: "the launch"}
	text := fmt.Sprintf("%s of %s", nouns[s.Kind], s.Time.Local().Format("Jan 2 15:04:05"))
	if s.Prompt != "" {
		text += fmt.Sprintf(" (%q)", s.Prompt)
	}
	return text
}

// next returns the step that a request would move. With resumed, its files are in place already.
func (h *history) next(q UndoRequest) (step savedStep, resumed bool, err error) {
	from, _ := h.sides(q.Redo)
	switch {
	case h.Move.Made && h.Move.Redo == q.Redo:
		return savedStep{Step: h.Move.Step}, true, nil
	case len(*from) == 0 && q.Redo:
		return step, false, fault.ErrNothingToRedo
	case len(*from) == 0:
		return step, false, fault.ErrNothingToUndo
	}

	step = (*from)[len(*from)-1]
	switch {
	case !q.Agreed.Time.IsZero() && (!q.Agreed.Time.Equal(step.Time) || q.Agreed.Gap != step.Gap):
		err = fault.ErrHistoryChanged
	case step.Gap.Steps > 0 && !q.Redo && !q.Further:
		err = &fault.GapError{Steps: step.Gap.Steps, Reason: step.Gap.Reason, Before: step.String()}
	}
	return step, false, err
}

// NextUndo returns the step that a request would undo or redo, so that the user can be asked. With resumed, the
// request would only finish an earlier one. It takes no lock.
func NextUndo(store state.Store, q UndoRequest) (step Step, resumed bool, err error) {
	s, err := store.LoadPublished(q.Name)
	if err != nil {
		return step, false, err
	}
	next, resumed, err := nextStep(store, s, q)
	return next.Step, resumed, err
}

func nextStep(store state.Store, s state.Sandbox, q UndoRequest) (step savedStep, resumed bool, err error) {
	if !s.Row.Settings.Repo.Exists() {
		return step, false, fault.ErrNoCheckpoints
	}
	h, err := readHistory(store, q.Name)
	if isDamaged(err) {
		err = fault.ErrHistoryDamaged
	}
	if err != nil {
		return step, false, err
	}
	return h.next(q)
}

// Undo moves a sandbox's files one step through its history. The caller holds the name's lock, starts the sandbox
// again if stopped is true, and calls EndUndo once the user has the result.
func Undo(
	ctx context.Context, store state.Store, s state.Sandbox, q UndoRequest,
) (result UndoResult, stopped bool, err error) {
	if err := FinishRestore(ctx, store, s.Row); err != nil && !errors.Is(err, fault.ErrFilesMissing) {
		return result, false, err
	}
	step, resumed, err := nextStep(store, s, q)
	if err != nil {
		return result, false, err
	}

	result = UndoResult{Name: q.Name, Action: ActionUndo, Step: step.Step, Resumed: resumed}
	if q.Redo {
		result.Action = ActionRedo
	}
	if !resumed {
		ref := snapshot.Ref{Name: q.Name, Tag: step.Tag}
		restored, stopped, err := restore(ctx, store, s, ref, &move{Redo: q.Redo, Step: step.Step})
		if err != nil {
			return result, stopped, err
		}
		result.Warnings = restored.Warnings
	}
	h, err := readHistory(store, q.Name)
	result.Undoable, result.Redoable = len(h.Done), len(h.Undone)
	return result, true, err
}

// EndUndo lets the next undo go a step further. If it fails, that one only reports this one again.
func EndUndo(ctx context.Context, store state.Store, name string) {
	h, err := readHistory(store, name)
	h.Move = move{}
	if err != nil || h.write(store, name) != nil {
		return
	}
	if snapshots, err := store.OpenSnapshots(ctx, name); err == nil {
		defer snapshots.Close()
		_ = tidyHistory(store, name, snapshots, h) // the next checkpoint tries again
	}
}

// isUndone reports whether it takes a redo to reach the snapshot with a tag.
func isUndone(store state.Store, name, tag string) bool {
	h, _ := readHistory(store, name) // Undo reports a history that cannot be read.
	return slices.ContainsFunc(h.Undone, func(step savedStep) bool { return step.Tag == tag })
}

// beginMove ties a move to a restore that is about to be committed.
func beginMove(store state.Store, name string, m move) error {
	h, err := readHistory(store, name)
	if err != nil {
		return err
	}
	h.Move = m
	return h.write(store, name)
}

// commitMove updates the history if a committed restore is that of a move. Whichever command finishes the restore
// comes through here, so the history and the files never disagree.
func commitMove(store state.Store, name, restore string) error {
	h, err := readHistory(store, name)
	switch {
	case isDamaged(err): // It is of no more use, and must not hold a restore up.
		return nil
	case err != nil || !h.makeMove(restore):
		return err
	}
	return h.write(store, name)
}
