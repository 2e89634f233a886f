package onboard

import (
	"context"
	"fmt"
	"slices"
	"time"

	"berth/fingerprint"
	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/internal/bounded"
	"berth/onboard/plan"
	"berth/onboard/report"
	"berth/onboard/throwaway"
	"berth/runtime"
	"berth/runtime/snapshot"
)

// A checkedCopy is the workspace at one instant, and what the checks have to prove of it.
type checkedCopy struct {
	packet throwaway.Packet
	keys   []string // one for each check
	passed []string // those of the keys that have a receipt
}

func (s *checkedCopy) due() int { return len(s.keys) - len(s.passed) }

// copyForChecks copies the workspace. The caller releases the packet.
func (r *run) copyForChecks(ctx context.Context) (_ *checkedCopy, err error) {
	var p throwaway.Packet
	if p.Store, p.Close, err = r.ScratchStore(ctx); err != nil {
		return nil, err
	}
	var meaning snapshot.Digest
	p.Tree, err = files.Capture(ctx, r.Store, r.Row, p.Store, snapshot.Selection{Roots: []string{snapshot.Workspace}})
	if err == nil {
		meaning, err = p.Store.Meaning(p.Tree)
	}
	if p, err = p.Weighed(err); err != nil {
		return nil, &fault.VoidError{Cause: err}
	}
	s, sandbox := &checkedCopy{packet: p}, r.Row.Sandbox
	for _, command := range r.plan.Settings.Checks {
		key := fingerprint.Sum(fmt.Appendf(nil, "%q %q %s %s %s", command, r.plan.Settings.WorkingFolder(),
			meaning, sandbox.Receipt.Inputs.Digest(), sandbox.Results.ImageDigest))
		s.keys = append(s.keys, key)
		if slices.Contains(r.Row.Checked, key) {
			s.passed = append(s.passed, key)
		}
	}
	return s, nil
}

// runChecks runs those that are due, each on a copy of its own, and commits each receipt as it comes.
func (r *run) runChecks(ctx context.Context, s *checkedCopy) error {
	// Outdated receipts go first, so that a check is owed from here on however this run ends.
	if err := r.commit(ctx, r.Row.PassChecks(r.Session.Owner(), s.passed)); err != nil || s.due() == 0 {
		return err
	}

	j, err := r.checkJob(ctx, s.packet)
	if err != nil {
		return &fault.VoidError{Cause: err}
	}
	passed := slices.Clone(s.passed)
	for i, command := range r.plan.Settings.Checks {
		if slices.Contains(passed, s.keys[i]) {
			continue
		}
		if err := r.runCheck(ctx, j, command); err != nil {
			return err
		}
		passed = append(passed, s.keys[i])
		if err := r.commit(ctx, r.Row.PassChecks(r.Session.Owner(), passed)); err != nil {
			return err
		}
	}
	return nil
}

// checkJob is the published sandbox, without its mounts, its secrets and its ways out.
func (r *run) checkJob(ctx context.Context, p throwaway.Packet) (j throwaway.Job, err error) {
	sandbox, settings := r.Row.Sandbox, r.plan.Settings
	in := sandbox.Receipt.Inputs
	if len(in.Mounts) > 0 {
		r.events.Warn("the checks see a copy of the workspace, and none of the mounts")
	}
	j = throwaway.Job{Driver: r.driver, Spec: plan.SpecOf(runtime.Ref{}, in, settings, sandbox.Results.GPU.Attached),
		Env: in.Env, Workdir: settings.WorkingFolder(),
		Packet: p, Timeout: max(throwaway.DefaultRunTimeout, time.Duration(settings.TurnTimeout))}
	j.Spec.Mounts, j.Spec.Tools = nil, sandbox.Results.Tools
	if in.Limits.Memory > 0 {
		j.Spec.Limits.Memory += p.Weight // in the sandbox itself, these files are on a disk
	}
	if j.Spec.Image, err = files.ImageOf(ctx, r.driver, r.Row); err == nil {
		err = j.ApplyLimits(ctx, r.events.Warn)
	}
	return j, err
}

func (r *run) runCheck(ctx context.Context, j throwaway.Job, command string) error {
	r.events.Emit(report.Event{Kind: report.Progress, Message: fmt.Sprintf("checking: %.200s", command)})
	var judgement throwaway.Judgement
	said := &bounded.Tail{Limit: 2 << 10} // a test runner sums up at the end
	err := r.events.WaitFor(ctx, "the check", j.Timeout.String(), func(ctx context.Context) error {
		box, err := j.Start(ctx)
		if err == nil {
			judgement, err = j.Finish(ctx, box, []string{"/bin/sh", "-c", command},
				throwaway.Streams{Stdout: said, Stderr: said})
		}
		return err
	})
	switch {
	case err != nil:
		return &fault.VoidError{Cause: err}
	case judgement.Verdict != throwaway.RunPassed:
		return &fault.CheckError{
			Command: command, Reason: judgement.Reason, Output: said.String(),
			OutOfMemory: judgement.Verdict == throwaway.RunOutOfMemory,
			TimedOut:    judgement.Verdict == throwaway.RunTimedOut,
		}
	}
	return nil
}
