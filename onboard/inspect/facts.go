package inspect

import (
	"context"
	"slices"

	"berth/onboard/fault"
	"berth/onboard/gateway"
	"berth/onboard/internal/session"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
)

// Facts are what one look at a name's sandboxes and files has found.
type Facts struct {
	Row       registry.Row
	Plan      session.Plan
	Instances []runtime.Instance
	Files     runtime.Presence
	ToolsLost bool           // the cache with the published sandbox's agent
	Gateway   gateway.Report // zero unless the published sandbox's gateway has its link
	// Unanswered is set if the gateway or the guest runs and gives no answer.
	Unanswered error
}

// Instance returns the sandbox with an id, if it has been made.
func (f Facts) Instance(id string) (runtime.Instance, bool) {
	i := slices.IndexFunc(f.Instances, func(i runtime.Instance) bool { return i.ID == id && !i.Partial })
	if i < 0 {
		return runtime.Instance{}, false
	}
	return f.Instances[i], true
}

// Observe is the one look at a sandbox that onboarding, status and the doctor share.
func Observe(
	ctx context.Context, store state.Store, driver runtime.Driver, row registry.Row, plan session.Plan,
	instances []runtime.Instance,
) (Facts, error) {
	f := Facts{Row: row, Plan: plan, Instances: instances, Files: runtime.AllFiles}
	published, _ := f.Instance(row.Sandbox.ID)
	// An engine refuses to delete the volumes of a container that exists, so only a folder can vanish under a sandbox.
	onEngine := store.KindOf(plan.Place).UsesEngine()
	if published.ID == "" || !onEngine {
		var err error
		if f.Files, err = driver.Files(ctx, row.Name); err != nil {
			return f, err
		}
	}
	if key := row.Sandbox.Results.Tools; key != "" && published.ID != "" && !onEngine {
		has, err := driver.HasTools(ctx, key)
		f.ToolsLost = !has
		if err != nil {
			return f, err
		}
	}
	if published.Running {
		if report, err := store.GatewayOf(row).Report(ctx); err == nil {
			f.Gateway = report
		} else if fault.IsUnanswered(err) {
			f.Unanswered = err
		}
	}
	return f, nil
}

// ReportOf returns the zero Report unless the published sandbox's gateway answers and has its link.
func ReportOf(ctx context.Context, store state.Store, row registry.Row) gateway.Report {
	report, err := store.GatewayOf(row).Report(ctx)
	if err != nil {
		return gateway.Report{}
	}
	return report
}
