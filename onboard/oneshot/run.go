// Package oneshot is `berth run`: one command in a throwaway sandbox.
package oneshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"berth/fingerprint"
	"berth/journal/home"
	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/inference/router"
	"berth/onboard/option"
	"berth/onboard/plan"
	"berth/onboard/remedy"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/onboard/throwaway"
	"berth/onboard/usage"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
)

// A Request is one command line of `berth run`.
type Request struct {
	Argv    []string
	Options option.Options // those of option.ForRun
	Copy    string
	Route   string
	Timeout string
	throwaway.Streams
	// Keep puts the command's output in the result, and none on the streams.
	Keep bool

	// Packet and Overlay, if set, stand for --snapshot and --copy. The run releases them, and a cap of --memory is
	// then beside their files.
	Packet, Overlay throwaway.Packet
	// Folders and Aliases are as in runtime.Spec.
	Folders []string
	Aliases map[string]string
	// Lender, if set, has the sandbox that Route names, in place of the store that the command runs in.
	Lender *state.Store
	// Untrusted says that the user did not choose the image or its Dockerfile.
	Untrusted bool
}

// maxKeptOutput is how much of each stream a result has.
const maxKeptOutput = 1 << 20

// A Result is what `berth run` reports.
type Result struct {
	throwaway.Judgement
	Stdout    string         `json:"stdout"`
	Stderr    string         `json:"stderr"`
	StdoutCut int            `json:"stdout_cut,omitempty"` // the bytes that were left out
	StderrCut int            `json:"stderr_cut,omitempty"`
	Skipped   int64          `json:"skipped,omitempty"` // the sockets, FIFOs and devices that were not copied
	Warnings  []string       `json:"warnings,omitempty"`
	Error     *fault.Failure `json:"error,omitempty"`
}

// Run runs one command in a sandbox that is deleted when the command ends.
func Run(ctx context.Context, store state.Store, q Request, sink report.Sink) Result {
	stdout, stderr := &link.Capture{Limit: maxKeptOutput}, &link.Capture{Limit: maxKeptOutput}
	if q.Keep {
		q.Stdout, q.Stderr = stdout, stderr
	}
	o := &oneRun{Store: store, asked: q, events: report.NewReporter(sink)}
	judgement, err := o.perform(ctx)
	result := Result{
		Judgement: judgement, Stdout: stdout.String(), Stderr: stderr.String(),
		StdoutCut: stdout.Dropped(), StderrCut: stderr.Dropped(),
		Skipped: o.job.Packet.Tree.Skipped + o.job.Overlay.Tree.Skipped, Warnings: o.events.Warnings(),
	}
	if err != nil {
		result.Error = o.explain(ctx, err)
		result.Judgement = throwaway.Judgement{
			Verdict: throwaway.RunVoid, ExitCode: throwaway.StatusVoid, Reason: result.Error.Message,
		}
		if result.Error.Exit > fault.ExitSignal {
			result.ExitCode = result.Error.Exit
		}
	}
	return result
}

// Start is the first half of Run, for a caller that finishes the job itself. Its error is a *StartError.
func Start(ctx context.Context, store state.Store, q Request, sink report.Sink) (throwaway.Job, throwaway.Box, error) {
	o := &oneRun{Store: store, asked: q, events: report.NewReporter(sink)}
	box, err := o.start(ctx)
	if err != nil {
		return o.job, box, &StartError{Failure: o.explain(ctx, err), cause: err}
	}
	return o.job, box, nil
}

// A StartError is why a sandbox did not start. Its text has no key.
type StartError struct {
	Failure *fault.Failure
	cause   error
}

func (e *StartError) Error() string { return e.Failure.Message }

func (e *StartError) Unwrap() error { return e.cause }

// A RouteError says that the model of Request.Route cannot be borrowed.
type RouteError struct{ error }

func (e RouteError) Unwrap() error { return e.error }

// A oneRun is one `berth run`. It has no name, and records nothing.
type oneRun struct {
	state.Store
	events *report.Reporter
	draft  *plan.Draft
	asked  Request
	job    throwaway.Job
}

func (o *oneRun) explain(ctx context.Context, err error) *fault.Failure {
	failure := remedy.ExplainStandalone(cmp.Or(context.Cause(ctx), err), o.asked.commandLine())
	if o.draft != nil {
		o.draft.Keyring.Redact(failure, o.draft.Plan)
	}
	return failure
}

func (o *oneRun) perform(ctx context.Context) (throwaway.Judgement, error) {
	box, err := o.start(ctx)
	if err != nil {
		return throwaway.Judgement{}, err
	}
	return o.job.Finish(ctx, box, o.asked.Argv, o.asked.Streams)
}

func (o *oneRun) start(ctx context.Context) (box throwaway.Box, err error) {
	o.job.Packet, o.job.Overlay = o.asked.Packet, o.asked.Overlay
	// Release the files before the command runs, so that it does not keep others from a snapshot store.
	defer func() {
		o.job.Packet.Release()
		o.job.Overlay.Release()
	}()

	options, err := o.read()
	if err != nil {
		return box, err
	}
	route, err := o.borrowRoute()
	if err != nil {
		return box, RouteError{err}
	}
	if o.draft, err = plan.ForCommand(ctx, o.Store, options, route, o.events); err != nil {
		return box, err
	}

	// A trial would double the time of a run, so the first runtime is taken until it fails.
	named, _ := o.draft.Options.Last("runtime")
	guessed := strings.EqualFold(cmp.Or(named, "auto"), "auto") && !o.draft.NeedsImage()
	if guessed {
		o.draft.Options["runtime"] = []string{o.Runtimes[0].Name}
	}
	if err = o.draft.SettleRuntime(ctx); err == nil {
		err = o.pack(ctx)
	}
	if err != nil {
		return box, err
	}
	box, err = o.openBox(ctx)
	worthChecking := guessed || !o.KindOf(o.draft.Plan.Place).UsesEngine()
	if fault.HasType[*runtime.Error](err) && worthChecking && ctx.Err() == nil {
		return o.fallBack(ctx, guessed, err)
	}
	return box, err
}

// fallBack runs a check to learn why the runtime failed. If that runtime was only a guess, it tries the others.
func (o *oneRun) fallBack(ctx context.Context, guessed bool, failure error) (throwaway.Box, error) {
	if !guessed {
		return throwaway.Box{}, cmp.Or(o.draft.CheckRuntime(ctx, o.draft.Plan.Place), failure)
	}
	delete(o.draft.Options, "runtime")
	failed := o.draft.Plan.Place.Runtime
	o.draft.Plan.Place.Runtime = ""
	if err := o.draft.SettleRuntime(ctx); err != nil || o.draft.Plan.Place.Runtime == failed {
		return throwaway.Box{}, cmp.Or(err, failure)
	}
	return o.openBox(ctx)
}

func (o *oneRun) read() (option.Options, error) {
	options, err := o.asked.Options.Cleaned()
	if err != nil {
		return nil, err
	}
	_, refused := option.ForRun()
	for _, flag := range refused {
		if values, _ := options.List(flag.Name); len(values) > 0 {
			return nil, &fault.InputError{Flag: flag.Name, Err: errors.New(flag.RunRefusal()), Fix: flag.RunRefusal()}
		}
	}

	typed := cmp.Or(strings.TrimSpace(o.asked.Timeout), throwaway.DefaultRunTimeout.String())
	timeout, err := option.ParseDeadline(typed)
	o.job.Timeout = time.Duration(timeout)
	if err != nil {
		return nil, fault.BadValue("timeout", o.asked.Timeout, err)
	}
	return options, nil
}

// borrowRoute reads the model and key of the sandbox that --route names, which need not be running.
func (o *oneRun) borrowRoute() (registry.Route, error) {
	name := o.asked.Route
	if name == "" {
		return registry.Route{}, nil
	}
	store := cmp.Or(o.asked.Lender, &o.Store)
	lender, err := store.LoadPublished(name)
	if err == nil {
		o.job.Model, err = router.New(router.Config{
			Settings: lender.Row.Settings, Read: store.Home.ReadSecret, Ledger: usage.Open(store.Home.Usage(name)),
		})
	}
	if err != nil {
		return registry.Route{}, remedy.ExplainIn(err, remedy.Situation{
			Name: name, Recorded: true, Plan: lender.PublishedPlan(), Command: o.asked.commandLine().Args(),
		})
	}
	return lender.Row.Settings.Route, nil
}

func (o *oneRun) pack(ctx context.Context) (err error) {
	if text, named := o.draft.Options.Last("snapshot"); named {
		ref, err := files.ParseRef(text)
		if err != nil {
			return fault.BadValue("snapshot", text, err)
		}
		if o.job.Packet, err = throwaway.PackSnapshot(ctx, o.Store, ref); err != nil {
			return remedy.Explain(err, ref.Name, o.asked.commandLine().Args()...)
		}
	}
	if o.asked.Copy != "" {
		folder := option.AbsolutePath(o.asked.Copy)
		if o.job.Overlay, err = throwaway.PackFolder(ctx, o.Store, folder, o.events.Warn); err != nil {
			return err
		}
		if n := o.job.Overlay.Tree.Skipped; n > 0 {
			o.events.Warn(fmt.Sprint("sockets, FIFOs and devices are not copied: skipped ", n))
		}
	}
	return nil
}

func (o *oneRun) openBox(ctx context.Context) (box throwaway.Box, err error) {
	j, in, settings := &o.job, o.draft.Plan.Inputs, o.draft.Plan.Settings
	if o.KindOf(o.draft.Plan.Place).UsesEngine() {
		if o.draft.Plan.Place, err = o.OwnPlace(ctx, o.draft.Plan.Place); err != nil {
			return box, err
		}
	}
	if j.Driver, err = o.Driver(o.draft.Plan.Place); err != nil {
		return box, err
	}
	j.Spec, j.AnyGPU = plan.SpecOf(runtime.Ref{}, in, settings, true), in.GPU == fingerprint.GPUAuto
	j.Env, j.Workdir = in.Env, settings.Workdir
	j.Spec.Folders, j.Spec.Aliases = o.asked.Folders, o.asked.Aliases
	if memory := j.Spec.Limits.Memory; memory > 0 && o.asked.Packet.Store != nil {
		j.Spec.Limits.Memory = max(memory, throwaway.BelowDefaultMemory(ctx, j.Driver, memory+j.Weight()))
	}
	if err := j.ApplyLimits(ctx, o.events.Warn); err != nil {
		return box, err
	}
	want := runtime.ImageRequest{Inputs: in, Source: settings.Source, Tree: o.draft.Tree}
	want.Untrusted = o.asked.Untrusted || settings.DevContainer.Exists()
	want.CompleteTree = o.draft.CompleteTree
	if want.Proxy, err = throwaway.BuildProxy(settings.Network, o.draft.Keyring.Read); err != nil {
		return box, err
	}
	ref := runtime.Ref{ID: home.NewID()}
	if j.Spec.Image, err = throwaway.ObtainImage(ctx, o.Store, j.Driver, ref, want, o.events.Progress); err != nil {
		return box, err
	}
	return j.Start(ctx)
}

// commandLine returns the request as it was typed, for a remedy.
func (q Request) commandLine() fault.CommandLine {
	line := fault.NewCommandLine("run").
		WithValue("copy", q.Copy).
		WithValue("route", q.Route).
		WithValue("timeout", q.Timeout)
	return remedy.WithOptions(line, q.Options).WithArguments(q.Argv)
}
