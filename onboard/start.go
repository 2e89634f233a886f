package onboard

import (
	"context"

	"berth/onboard/gateway"
	"berth/onboard/inspect"
	"berth/onboard/plan"
	"berth/runtime"
)

func (r *run) ref(id string) runtime.Ref { return runtime.Ref{Name: r.Row.Name, ID: id} }

func (r *run) gateway(id string) gateway.Handle { return gateway.At(r.Home, r.ref(id)) }

// ensureRunning starts the published sandbox, unless its gateway answers.
func (r *run) ensureRunning(ctx context.Context) error {
	if inspect.ReportOf(ctx, r.Store, r.Row).Settings != "" {
		return nil
	}
	return r.startPublished(ctx)
}

func (r *run) startPublished(ctx context.Context) error {
	sandbox := r.Row.Sandbox
	spec := plan.SpecOf(r.ref(sandbox.ID), sandbox.Receipt.Inputs, r.Row.Settings, sandbox.Results.GPU.Attached)
	spec.Tools = sandbox.Results.Tools
	_, err := r.start(ctx, r.guarded(ctx, spec, sandbox.Receipt.Inputs))
	return err
}

// start runs a sandbox with a new gateway, and returns once the guest has proved its isolation.
func (r *run) start(ctx context.Context, spec runtime.Spec) (runtime.Evidence, error) {
	handle := r.gateway(spec.ID)
	if err := handle.Stop(ctx); err != nil {
		return runtime.Evidence{}, err
	}

	var fresh bool
	err := handle.StartBeside(ctx, r.Self, func() (_ bool, err error) {
		fresh, err = r.driver.Start(ctx, spec)
		return fresh, err
	})
	if err != nil {
		return runtime.Evidence{}, err
	}

	report, err := handle.AwaitStart(ctx, fresh)
	if err != nil {
		return runtime.Evidence{}, err
	}
	return report.Evidence, report.Evidence.Check()
}

func (r *run) launch(ctx context.Context, spec runtime.Spec) (runtime.Evidence, error) {
	if err := r.driver.Create(ctx, spec); err != nil {
		return runtime.Evidence{}, err
	}
	if err := r.restoreSeed(ctx, spec); err != nil {
		return runtime.Evidence{}, err
	}
	return r.start(ctx, spec)
}
