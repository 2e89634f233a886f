package onboard

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"berth/fingerprint"
	"berth/onboard/fault"
	"berth/onboard/gateway"
	"berth/onboard/inspect"
	"berth/onboard/report"
	"berth/registry"
	"berth/runtime"
)

func sandboxStep() step[inspect.Facts] {
	observe := func(r *run, ctx context.Context) (facts inspect.Facts, err error) {
		if r.probed { // The probe may have taken minutes, so the list is stale.
			if r.listed, err = r.driver.List(ctx, r.Row.Name); err != nil {
				return facts, err
			}
		}
		return r.observeSandbox(ctx)
	}
	return step[inspect.Facts]{observe, decideSandbox, (*run).applySandbox}
}

func (r *run) observeSandbox(ctx context.Context) (inspect.Facts, error) {
	return inspect.Observe(ctx, r.Store, r.driver, r.settledRow(), r.plan, r.listed)
}

func decideSandbox(f inspect.Facts) (decision, error) {
	d, err := decideInstance(f)
	if err == nil && owesClone(f) {
		d.reason += "; it gets a clone of " + f.Plan.Settings.Repo.Host
	}
	return d, err
}

func decideInstance(f inspect.Facts) (decision, error) {
	if f.Row.HasSandbox() && f.Files != runtime.AllFiles {
		return decision{}, fault.ErrFilesMissing
	}
	intent := f.Row.Reservation.Create
	_, made := f.Instance(intent.ID)
	receipt := f.Row.Sandbox.Receipt
	if !f.Row.HasSandbox() {
		if !made {
			return decision{action: report.Create, reason: "new sandbox"}, nil
		}
		receipt = intent.Receipt
	}
	drift, consent := receipt.Diff(f.Plan.Inputs), f.Plan.Recreates(f.Row)
	published, exists := f.Instance(f.Row.Sandbox.ID)
	settings := f.Plan.Settings.Digest()

	switch {
	case len(drift) > 0 && !consent:
		return decision{}, &fault.DriftError{Recorded: receipt.Inputs, Drift: drift}
	case made && len(intent.Receipt.Diff(f.Plan.Inputs)) == 0:
		return decision{action: report.Adopt, reason: "an interrupted run had already made it"}, nil
	case len(drift) > 0:
		return decision{action: report.Recreate, reason: fault.DescribeDrift(drift)}, nil
	case consent:
		return decision{action: report.Recreate, reason: "a recreate was asked for"}, nil
	case !exists:
		return decision{action: report.Recreate, reason: "the sandbox is gone, but its files are still there"}, nil
	case f.ToolsLost:
		return decision{action: report.Recreate, reason: "its agent is no longer installed"}, nil
	case !published.Running:
		return decision{action: report.Start, reason: "it was stopped"}, nil
	case f.Unanswered != nil:
		// The sandbox may only be busy, and anything that a run could do about it would end live work.
		return decision{}, f.Unanswered
	case f.Gateway.Settings == "":
		return decision{action: report.Start, reason: "its gateway was gone"}, nil
	case f.Row.State == registry.Pending || settings != f.Row.Settings.Digest() || settings != f.Gateway.Settings:
		return decision{action: report.Reuse, reason: "the new settings need no new sandbox"}, nil
	case f.Gateway.Misread(f.Plan.Settings.Allow) != "":
		return decision{action: report.Reuse, reason: "its gateway was too old for its network rules"}, nil
	}
	return decision{action: report.Reuse, reason: "it is running, with the same settings", idle: true}, nil
}

func (r *run) applySandbox(ctx context.Context, f inspect.Facts, d *decision) (err error) {
	if d.action == report.Start || d.action == report.Reuse {
		err = r.keep(ctx, f)
		// Only a sandbox that had stopped is given up on: a running one has live work.
		published, _ := f.Instance(r.Row.Sandbox.ID)
		lostGPU := errors.Is(err, runtime.NoGPU) && r.plan.Inputs.GPU == fingerprint.GPUAuto
		wontStart := lostGPU || fault.IsAny(runtime.StartFailed, gateway.ErrDown)(err)
		if wontStart && !published.Running && !r.leaveSession {
			d.action, d.reason = report.Recreate, fmt.Sprint("it would not start: ", err)
		}
	}
	if d.action != report.Start && d.action != report.Reuse {
		err = r.replace(ctx, f)
	}
	if err != nil || r.leaveSession {
		return err
	}
	return r.sweep(ctx)
}

// keep applies the plan's settings to the existing sandbox, and starts that if it is not running.
func (r *run) keep(ctx context.Context, f inspect.Facts) error {
	if err := r.discardIntent(ctx); err != nil {
		return err
	}
	if dir := r.plan.Settings.Workdir; dir != r.Row.Settings.Workdir && dir != "" {
		if err := r.tryWorkdir(ctx, dir); err != nil {
			return err
		}
	}
	if err := r.updateClone(ctx, f); err != nil {
		return err
	}
	if err := r.updateDotfiles(ctx); err != nil {
		return err
	}
	if !r.leaveSession && (r.Row.State == registry.Pending || r.plan.Settings.Digest() != r.Row.Settings.Digest()) {
		change, err := r.Row.Update(r.Session.Owner(), r.plan.Settings)
		if err == nil {
			err = r.commit(ctx, change)
		}
		if err != nil {
			return err
		}
	}
	// A gateway of an older build is replaced if it cannot serve the route, enforce the rules or read the row.
	probe := r.Row.Settings.Route.Probe
	serves := f.Gateway.Translates() || slices.Contains(probe.APIs, r.agent.API(probe))
	if f.Gateway.Settings != "" && serves && f.Gateway.Misread(r.Row.Settings.Allow) == "" {
		reloaded, err := r.GatewayOf(r.Row).Reload(ctx)
		if err == nil && reloaded.Settings == r.Row.Settings.Digest() {
			return nil
		}
	}
	return r.startPublished(ctx)
}

func anyRunning(instances []runtime.Instance) bool {
	return slices.ContainsFunc(instances, func(i runtime.Instance) bool { return i.Running })
}
