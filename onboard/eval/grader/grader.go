// Package grader runs a task's tests on an agent's work, in a throwaway sandbox that is given nothing else.
package grader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"berth/journal"
	"berth/onboard/eval/results"
	"berth/onboard/eval/task"
	"berth/onboard/fault"
	"berth/onboard/internal/bounded"
	"berth/onboard/oneshot"
	"berth/onboard/option"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/onboard/throwaway"
	"berth/onboard/usage"
	"berth/runtime"
)

// Places in a grader's sandbox, as Harbor's tasks expect them.
const (
	testsDir = "/tests"
	logsDir  = "/logs"
)

// maxOutput is how much of the end of the tests' output a Result has. A test runner sums up at the end.
const maxOutput = 16 << 10

// startScript names each program by its place, since an image's PATH may lead into the work.
const startScript = `command -p mkdir -p /logs/verifier /logs/agent /logs/artifacts || exit
for shell in /bin/bash /usr/bin/bash /usr/local/bin/bash /bin/sh; do
	[ -x $shell ] && exec $shell /tests/test.sh
done`

// A Request is all that a grader is given. It has no member for the arm, the transcript or the trial.
type Request struct {
	// Options are those of `berth run` that make the task's sandbox: runtime, image or from, tool, memory, cpus and
	// env. The cap of memory is beside the files.
	Options option.Options
	// OwnImage says that the image in Options is the user's choice. A task's is not trusted.
	OwnImage bool
	// Aliases are as in runtime.Spec.
	Aliases map[string]string
	// Work is the agent's snapshot, of which only the workspace is taken. Grade releases it.
	Work throwaway.Packet
	// Tests has test.sh.
	Tests task.Scripts
	// Timeout is the deadline of test.sh. It is that of `berth run` if zero.
	Timeout time.Duration
	// Judge names the sandbox whose model the tests may use, if any.
	Judge string
	// JudgeStore has that sandbox, if the store that the grader runs in does not.
	JudgeStore *state.Store
}

// A Result is a verdict with its grounds.
type Result struct {
	Verdict results.Verdict
	Reward  *float64     // nil if the tests gave none
	Reason  string       // why there is no reward
	Output  string       // the end of what the tests printed
	Used    usage.Totals // by the judge
}

// Grade runs the tests on a copy of the work. An error means that the work is still to be graded: it is a
// *JudgeError, a failure to write in the state folder, or the context's cause.
func Grade(ctx context.Context, store state.Store, q Request, sink report.Sink) (Result, error) {
	job, box, err := start(ctx, store, q, sink)
	if job.Model != nil {
		defer job.Model.Close()
	}
	if err != nil {
		return unstarted(ctx, q, err)
	}

	var found rewardFile
	job.Collect = func(ctx context.Context, box throwaway.Box) (err error) {
		found, err = fetchReward(ctx, box)
		return err
	}
	output := &bounded.Tail{Limit: maxOutput}
	ended, err := job.Finish(ctx, box, []string{"/bin/sh", "-c", startScript},
		throwaway.Streams{Stdout: output, Stderr: output})
	traffic := box.Traffic()
	if failure := cmp.Or(context.Cause(ctx), judgeError(q.Judge, traffic)); failure != nil {
		return Result{Used: traffic.Used}, failure
	}

	result := conclude(ended, found, err)
	result.Output, result.Used = output.String(), traffic.Used
	return result, nil
}

func start(ctx context.Context, store state.Store, q Request, sink report.Sink) (throwaway.Job, throwaway.Box, error) {
	tests, err := throwaway.PackFolder(ctx, store, q.Tests.Dir, report.NewReporter(sink).Warn)
	if err != nil {
		q.Work.Release()
		return throwaway.Job{}, throwaway.Box{}, err
	}

	tests.Dir = testsDir
	job, box, err := oneshot.Start(ctx, store, oneshot.Request{
		Options: q.Options, Aliases: q.Aliases, Untrusted: !q.OwnImage, Route: q.Judge, Lender: q.JudgeStore,
		Timeout: cmp.Or(q.Timeout, throwaway.DefaultRunTimeout).String(),
		Packet:  q.Work, Overlay: tests,
		// The workspace is listed so that it starts empty: a file of the image that the agent deleted must not return.
		Folders: []string{runtime.Workspace, testsDir, logsDir},
	}, sink)
	if err != nil {
		return job, box, err
	}
	if err = q.Tests.Convert(ctx, box.Client, testsDir); err != nil {
		_, _ = box.End(ctx)
	}
	return job, box, err
}

// unstarted says whom a grader that did not start counts against.
func unstarted(ctx context.Context, q Request, err error) (Result, error) {
	switch {
	case ctx.Err() != nil:
		return Result{}, context.Cause(ctx)
	case fault.HasType[*journal.WriteError](err):
		return Result{}, err
	case fault.HasType[oneshot.RouteError](err):
		return Result{}, &JudgeError{Name: q.Judge, Err: err}
	case errors.Is(err, throwaway.ErrNoRoom):
		return Result{Verdict: results.Failed, Reason: "the work is too large to grade: " + err.Error()}, nil
	}
	return Result{Verdict: results.Void, Reason: "the grader could not start: " + err.Error()}, nil
}

// conclude puts the launcher's evidence before any reward. The exit status of test.sh has no say, as in Harbor.
func conclude(ended throwaway.Judgement, found rewardFile, err error) Result {
	switch {
	case err != nil:
		return Result{Verdict: results.Void, Reason: "the grader's sandbox failed: " + err.Error()}
	case ended.Verdict == throwaway.RunOutOfMemory, ended.Verdict == throwaway.RunTimedOut:
		return Result{Verdict: results.Failed, Reason: "the grader did not finish: " + ended.Reason}
	case found.name == "":
		return Result{Verdict: results.Void, Reason: fmt.Sprintf(
			"test.sh ended with status %d, and wrote neither reward.json nor reward.txt in /logs/verifier",
			ended.ExitCode)}
	}

	reward, err := found.parse()
	switch {
	case err != nil:
		return Result{Verdict: results.Void, Reason: fmt.Sprintf("the grader's %s cannot be used: %v", found.name, err)}
	case reward >= 1:
		return Result{Verdict: results.Passed, Reward: &reward}
	}
	return Result{Verdict: results.Failed, Reward: &reward}
}
