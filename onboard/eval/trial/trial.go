// Package trial runs one arm on one task in a fresh sandbox, and saves the work for a grader.
//
// Every function takes the store of the user's home.Home.Trials, so that no trial is among the user's sandboxes.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"berth/journal/crash"
	"berth/onboard"
	"berth/onboard/agent"
	"berth/onboard/eval/task"
	"berth/onboard/fault"
	"berth/onboard/internal/bounded"
	"berth/onboard/manage"
	"berth/onboard/remedy"
	"berth/onboard/replay"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
)

// A Request is one attempt at a trial.
type Request struct {
	Arm  Arm
	Task task.Task
	// Tape and Work are files to write, which do not exist yet. A built-in arm leaves no tape.
	Tape, Work string
	// Ledger is the folder that counts what all of the arm's trials use, and holds them to its budget.
	Ledger string
	// Command is the command that goes on with the eval, for the remedy of a failure.
	Command []string
}

// Run makes a sandbox, lets the arm work in it, saves the work and destroys the sandbox. An error means that the trial
// is still to be run, and that the eval should stop: it is a *fault.Failure, whose exit status tells a pause.
func Run(ctx context.Context, store state.Store, q Request, sink report.Sink) (Outcome, error) {
	if reason := q.obstacle(store.Runtimes); reason != "" {
		return Outcome{Ending: Void, Reason: reason}, nil
	}
	s, err := takeSlot(ctx, store)
	if err != nil {
		return Outcome{}, q.explain(ctx, err, "")
	}

	t := trial{Request: q, slot: s, sink: sink}
	outcome, err := t.run(ctx)
	if err != nil || ctx.Err() != nil && outcome.Ending != Finished {
		outcome, err = Outcome{}, q.explain(ctx, err, s.name)
	}
	crash.Point("before the destroy of a trial")
	if err := s.release(ctx); err != nil {
		sink(report.Event{Time: time.Now(), Kind: report.Warning,
			Message: "a trial's sandbox is left for the next eval to remove: " + err.Error()})
	}
	outcome.Reason = strings.ReplaceAll(outcome.Reason, store.Home.Dir(), "STATE")
	return outcome, err
}

// obstacle says why the trial cannot be run at all, if so.
func (q Request) obstacle(kinds runtime.Kinds) string {
	named, _ := q.Arm.options().Last("runtime")
	switch kind := kinds.Named(named); {
	case q.Task.Unsupported != "":
		return q.Task.Unsupported
	case q.Arm.builtin == Oracle && q.Task.Solution.Dir == "":
		return "the task has no solution/solve.sh"
	case kind.UsesHostPrograms() && needsImage(q.Task.Environment):
		return "the task needs an image, which " + kind.Title + " cannot run"
	case q.Arm.OnCluster() && q.Task.Environment.Build.Dockerfile != "":
		return "the task has a Dockerfile, which " + kind.Title + " cannot build: " +
			"push its image to a registry, and name that in environment.docker_image"
	}
	return ""
}

// explain gives a failure a remedy that names the arm's file, since no user can resume a trial's sandbox.
func (q Request) explain(ctx context.Context, err error, name string) *fault.Failure {
	f := *remedy.Explain(cmp.Or(context.Cause(ctx), err), name)
	first := f.Remedy.First
	switch {
	case f.HasCode("budget_spent"):
		first = "raise `budget` in " + q.Arm.request.Config
	case !q.Arm.IsBuiltin() && strings.Contains(first, "--"):
		first += "; an arm takes each flag as a key, in " + q.Arm.request.Config
	}
	f.Message = "the arm " + q.Arm.Name + ": " + f.MessageWithoutName(name)
	f.Remedy = fault.Remedy{First: first, Command: q.Command}
	return &f
}

// A trial is a request with the sandbox's name that it has leased.
type trial struct {
	Request
	slot
	sink report.Sink
	row  registry.Row
}

func (t *trial) run(ctx context.Context) (Outcome, error) {
	if err := t.prepare(ctx); err != nil {
		failure := remedy.Explain(err, t.name)
		if stopsEval(failure) {
			return Outcome{}, failure
		}
		return Outcome{Ending: Void, Reason: "the sandbox could not be made: " + failure.MessageWithoutName(t.name)}, nil
	}
	crash.Point("before the turn of a trial")

	var outcome Outcome
	began := time.Now()
	err := t.work(ctx, &outcome)
	outcome.Took = time.Since(began)
	outOfMemory, evidenceErr := t.ranOutOfMemory(ctx)
	if evidenceErr != nil {
		return outcome, evidenceErr
	}
	outcome.Ending, outcome.Reason = judge(err, outOfMemory)

	if outcome.Ending == Finished {
		if err = saveWork(ctx, t.store, t.row, t.Work); err != nil {
			outcome.Ending, outcome.Reason = judge(fmt.Errorf("the work could not be saved: %w", err), false)
		}
	}
	if outcome.Ending == "" {
		return outcome, err
	}
	return outcome, nil
}

// prepare onboards the sandbox, and gives it the task's first files.
func (t *trial) prepare(ctx context.Context) (err error) {
	if err := t.onboard(ctx); err != nil {
		return err
	}
	if t.row, err = t.store.Rows().Load(t.name); err != nil {
		return err
	}
	if t.store.KindOf(t.row.Place).UsesHostPrograms() && runtime.Within(t.Task.Tests.Dir, "/usr") {
		return errors.New("it would show the agent the task's tests, which are in /usr")
	}

	if t.Task.Workspace != "" {
		err = t.copyIn(ctx, t.Task.Workspace, runtime.Workspace)
	}
	if err == nil && t.Arm.builtin == Oracle {
		err = t.copyIn(ctx, t.Task.Solution.Dir, solutionDir)
	}
	return err
}

func (t *trial) onboard(ctx context.Context) error {
	lock, err := t.store.Lock(ctx, t.name, time.Minute)
	if err != nil {
		return err
	}
	defer lock.Release()
	if t.Ledger != "" && !t.Arm.IsBuiltin() {
		if err := t.store.Home.ShareLedger(t.name, t.Ledger); err != nil {
			return err
		}
	}
	if failure := onboard.Onboard(ctx, t.store, t.Arm.requestFor(t.Task, t.name), lock, t.sink).Error; failure != nil {
		return failure
	}
	return nil
}

func (t *trial) copyIn(ctx context.Context, folder, to string) error {
	if keys := t.store.KeyFilesIn(ctx, folder); len(keys) > 0 {
		return fmt.Errorf("the task's files include %s, which is the file of a key", keys[0])
	}
	_, err := manage.Copy(ctx, t.store, manage.CopyRequest{From: folder + "/.", To: t.name + ":" + to})
	return err
}

// work runs the arm's turn under the task's deadline, or the arm's if it sets a shorter one.
func (t *trial) work(ctx context.Context, outcome *Outcome) error {
	limit := t.Task.Agent.Timeout
	switch t.Arm.builtin {
	case Nop:
		return nil
	case Oracle:
		return t.solve(ctx, limit)
	}

	turn := agent.Turn{Prompt: t.Task.Instruction, Timeout: min(limit, t.row.Settings.TurnTimeout.Or(limit))}
	made, err := replay.Record(ctx, t.store, t.name, turn, t.Tape, t.sink)
	outcome.Usage = made.Traffic.Used
	return blameSilence(err, made.Traffic, turn.Timeout)
}

// solve runs the task's solution, and reports its end as that of an agent's turn.
func (t *trial) solve(ctx context.Context, limit time.Duration) error {
	guest, _, err := manage.Link(ctx, t.store, t.name)
	if err != nil {
		return err
	}
	defer guest.Close()
	if err := t.Task.Solution.Convert(ctx, guest, solutionDir); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, limit, &agent.TimeoutError{Limit: limit, Own: true})
	defer cancel()

	const script = `exec "$(command -v bash || echo sh)" ` + solutionDir + "/solve.sh"
	said := &bounded.Tail{Limit: 500}
	status, err := guest.Run(ctx, link.Command{
		Argv: []string{"/bin/sh", "-c", script}, Env: t.Task.SolutionEnv, Stderr: said,
	})
	switch {
	case err != nil:
		return cmp.Or(context.Cause(ctx), err)
	case status != 0:
		return fmt.Errorf("%w: solve.sh ended with status %d: %s", agent.ErrTurnFailed, status,
			strings.TrimSpace(said.String()))
	}
	return nil
}

func (t *trial) ranOutOfMemory(ctx context.Context) (bool, error) {
	driver, err := t.store.Driver(t.row.Place)
	if err != nil {
		return false, err
	}
	return driver.RanOutOfMemory(ctx, runtime.Ref{Name: t.name, ID: t.row.Sandbox.ID})
}
