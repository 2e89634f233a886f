package eval

import (
	"cmp"
	"context"
	"errors"
	"time"

	"berth/onboard/eval/grader"
	"berth/onboard/eval/results"
	"berth/onboard/eval/summary"
	"berth/onboard/eval/trial"
	"berth/onboard/fault"
	"berth/onboard/report"
)

// runTrial gives a trial its verdict, or returns why it has none yet.
func (r *runner) runTrial(ctx context.Context, key results.Key) error {
	reason := whyUnpassable(r.tasks[key.Task], r.folder.Trial(results.CheckOf(key.Task)).Grade)
	if reason == "" {
		return r.advance(ctx, key, r.arms[key.Arm])
	}
	attempt, err := r.folder.Begin(key)
	if err != nil {
		return err
	}
	return attempt.Finish(results.Grade{Verdict: results.Void, Reason: reason})
}

// advance takes the stages that a trial still lacks: the turn, and the grading. The grader always reads the stored
// snapshot, so a resumed trial is graded as any other is.
func (r *runner) advance(ctx context.Context, key results.Key, arm trial.Arm) error {
	attempt, err := r.folder.Begin(key)
	if err != nil {
		return err
	}
	if attempt.Trial().Turn == nil {
		if err := r.takeTurn(ctx, attempt, arm); err != nil {
			return err
		}
	}
	if attempt.Trial().Grade != nil {
		return nil
	}
	return r.grade(ctx, attempt)
}

func (r *runner) takeTurn(ctx context.Context, attempt *results.Attempt, arm trial.Arm) error {
	outcome, err := trial.Run(ctx, r.trials, trial.Request{
		Arm: arm, Task: r.tasks[attempt.Task], Tape: attempt.TapePath, Work: attempt.SnapshotPath,
		Ledger: r.folder.UsageDir(arm.Name), Command: r.asked.commandLine().Words(),
	}, r.begin(attempt.Key, "working", "the arm "+arm.Name))
	if failure, ok := errors.AsType[*fault.Failure](err); ok && failure.Exit == fault.ExitPaused {
		return armPause{err}
	}
	if err != nil {
		return err
	}
	if err := r.tasks[attempt.Task].CheckUnchanged(ctx); err != nil {
		return err
	}

	turn := results.Turn{Usage: outcome.Usage, Took: outcome.Took}
	if outcome.Ending == trial.Finished {
		turn.Error = outcome.Reason
		return attempt.FinishTurn(turn)
	}
	return attempt.FinishWithTurn(turn, results.Grade{Verdict: results.Verdict(outcome.Ending), Reason: outcome.Reason})
}

func (r *runner) grade(ctx context.Context, attempt *results.Attempt) error {
	sink, began := r.begin(attempt.Key, "grading", "graders"), time.Now()
	task, snapshot := r.tasks[attempt.Task], attempt.Trial().Snapshot
	work, err := trial.OpenWork(ctx, r.trials, snapshot)
	if err != nil {
		return err
	}
	result, err := grader.Grade(ctx, r.trials, grader.Request{
		Options: r.surroundings.GraderOptions(task), Work: work, Tests: task.Tests, Timeout: task.Verifier.Timeout,
		OwnImage: !task.Environment.NeedsImage(), Judge: r.asked.Judge, JudgeStore: &r.user,
		Aliases: r.surroundings.Aliases(task),
	}, sink)
	if err != nil {
		return err
	}
	if err := task.CheckUnchanged(ctx); err != nil {
		return err
	}

	if err := attempt.SaveOutput(result.Output); err != nil {
		return err
	}
	grade := results.Grade{
		Verdict: result.Verdict, Reward: result.Reward, Reason: result.Reason,
		Usage: result.Used, Took: time.Since(began),
	}
	if grade.Verdict == results.Failed {
		grade.Reason = cmp.Or(grade.Reason, attempt.Trial().Turn.Error)
	}
	return attempt.Finish(grade)
}

// begin announces a stage of a trial, and returns the sink for its sandbox's events. Warnings begin with whose.
func (r *runner) begin(key results.Key, stage, whose string) report.Sink {
	say := func(doing string) {
		r.emit(summary.Event{Kind: summary.Working, Trial: summary.TrialOf(results.Trial{Key: key}), Message: doing})
	}
	say(stage)
	return func(e report.Event) {
		switch e.Kind {
		case report.Warning:
			r.warn(whose + ": " + e.Message)
		case report.Progress:
			say(e.Message)
		case report.StepDone, report.Finished:
			say(stage)
		case report.StepStarted:
		}
	}
}
