package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"berth/fingerprint"
	"berth/onboard/fault"
	"berth/onboard/inspect"
	"berth/onboard/plan"
	"berth/onboard/remedy"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
)

// A host holds what is known about this machine and what its sandboxes require. Each probe runs only once.
type host struct {
	state.Store
	request      Request
	lookUp       inspect.InstanceLookup
	requirements []requirement
	places       []registry.Place // those in use, and this environment's own
	noEngine     map[string]error // by runtime, why the environment names no engine
	trials       map[registry.Place]func() trial
}

// A requirement is what one sandbox needs from the host.
type requirement struct {
	name         string
	at           registry.Place
	spec         runtime.Spec
	gpuOptional  bool
	limits, gpus func() error
}

// A trial is the result of testing whether a runtime works.
type trial struct {
	driver runtime.Driver
	proof  string
	err    error
	// running is set if sandboxes are running on the runtime. An error then affects only the next start.
	running bool
}

func (t trial) blocks() bool { return t.err != nil && !t.running }

func surveyHost(ctx context.Context, store state.Store, request Request, names []string) *host {
	h := &host{Store: store, request: request, lookUp: inspect.InstancesOf(ctx, store, request.Name),
		trials: map[registry.Place]func() trial{}}
	h.places, h.noEngine = store.LocalPlaces(), map[string]error{}
	for _, name := range names {
		h.addSandbox(ctx, name)
	}
	for _, kind := range store.Runtimes.Automatic() {
		if !slices.ContainsFunc(h.places, func(at registry.Place) bool { return at.Runtime == kind.Name }) {
			at, err := store.NewPlace(kind.Name)
			h.places, h.noEngine[kind.Name] = append(h.places, at), err
		}
	}
	for _, at := range h.places {
		h.trials[at] = sync.OnceValue(func() trial { return h.try(ctx, at) })
	}
	return h
}

// addSandbox records what a sandbox requires, as far as its state can be read.
func (h *host) addSandbox(ctx context.Context, name string) {
	s, _ := h.Load(name)
	planned := s.PublishedPlan()
	if !s.Row.HasSandbox() {
		planned = s.RecordedPlan()
	}
	need := requirement{name: name, at: cmp.Or(s.Row.Place, planned.Place),
		gpuOptional: planned.Inputs.GPU == fingerprint.GPUAuto,
		spec:        plan.SpecOf(runtime.Ref{Name: name, ID: s.Row.Sandbox.ID}, planned.Inputs, planned.Settings, true)}
	if need.at.Runtime == "" || h.IsOriginals(need.at) {
		return
	}
	if h.KindOf(need.at).FilesInStateFolder { // It is one place, wherever the state folder once was.
		need.at, _ = h.NewPlace(need.at.Runtime)
	}
	supports := func(spec runtime.Spec) func() error {
		return sync.OnceValue(func() error {
			tried := h.trials[need.at]()
			if tried.err == nil && (spec.Limits != fingerprint.Limits{} || len(spec.GPUs) > 0) {
				return tried.driver.Supports(ctx, spec)
			}
			return nil
		})
	}
	need.limits = supports(runtime.Spec{Limits: need.spec.Limits})
	need.gpus = supports(runtime.Spec{GPUs: need.spec.GPUs, CDIDirs: need.spec.CDIDirs})
	h.requirements = append(h.requirements, need)
	if !slices.Contains(h.places, need.at) {
		h.places = append(h.places, need.at)
	}
}

func (h *host) needs(at registry.Place) bool {
	return slices.ContainsFunc(h.requirements, func(need requirement) bool { return need.at == at })
}

// runs reports whether the sandbox with this requirement is running.
func (h *host) runs(need requirement) bool {
	_, instances, _ := h.lookUp(need.at)
	return slices.ContainsFunc(instances, func(i runtime.Instance) bool { return i.Ref == need.spec.Ref && i.Running })
}

// unusedEngineTimeout is how long to wait for an engine that no sandbox uses.
const unusedEngineTimeout = 300 * time.Millisecond

func (h *host) try(ctx context.Context, at registry.Place) (t trial) {
	if err := h.noEngine[at.Runtime]; err != nil {
		return trial{err: err}
	}
	kind := h.KindOf(at)
	// A container takes longer to start than all other checks together, and a trial without an engine does not.
	unused, timeout := kind.UsesEngine() && len(h.requirements) > 0 && !h.needs(at), checkTimeout
	if unused {
		timeout = unusedEngineTimeout
	}
	silence := runtime.Unreachable
	if kind.OnCluster() {
		silence = runtime.ClusterUnreachable
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout,
		silence.Because(fmt.Errorf("%s gave no answer in %s", cmp.Or(at.Address(), at.Runtime), timeout)))
	defer cancel()
	if unused {
		t.driver, _, t.err = h.Instances(ctx, at, "")
		t.proof = "it answers; no sandbox was started, since none needs it"
		return t
	}
	if kind.FilesInStateFolder { // Listing would read the state folder, which has its own checks.
		t.driver, t.err = h.Driver(at)
	} else {
		t.driver, _, t.err = h.lookUp(at)
	}
	if t.err != nil {
		return t
	}
	t.running = slices.ContainsFunc(h.requirements, func(one requirement) bool { return one.at == at && h.runs(one) })
	if t.running && kind.UsesEngine() && !kind.OnCluster() { // A cluster's trial is quick, and rights can be withdrawn.
		t.proof = "a sandbox runs on it"
		return t
	}
	started, err := t.driver.Trial(ctx)
	t.err, t.proof = err, "a trial sandbox started, and was isolated"
	if !started {
		t.proof = "it answers, and runs Linux containers; none was started, because it has no image to try"
		if kind.OnCluster() {
			t.proof = "it answers, and the login has every right that Berth needs"
		}
	}
	return t
}

// isRequired reports whether a broken runtime counts as a failure. It does if a sandbox uses it, or
// if there are no sandboxes, no runtime works, and this is the runtime to recommend.
func (h *host) isRequired(at registry.Place) bool {
	if len(h.requirements) > 0 {
		return h.needs(at)
	}
	usable := slices.ContainsFunc(h.places, func(at registry.Place) bool { return h.trials[at]().err == nil })
	return !usable && slices.Index(h.candidates(), at) == 0
}

// candidates returns the places whose runtime can work on this operating system.
func (h *host) candidates() []registry.Place {
	return slices.DeleteFunc(slices.Clone(h.places),
		func(at registry.Place) bool { return !h.KindOf(at).SupportsThisOS() })
}

// obstacle returns the id of the host check that explains why a sandbox cannot run, or "".
func (h *host) obstacle(name string, running bool) string {
	for _, need := range h.requirements {
		switch {
		case need.name != name:
		case h.trials[need.at]().blocks() && errors.Is(h.trials[need.at]().err, runtime.ErrNoNamespaces):
			return "namespaces"
		case h.trials[need.at]().blocks():
			return need.at.Runtime
		case running:
		case need.limits() != nil:
			return "cgroups"
		case need.gpus() != nil && !need.gpuOptional:
			return "gpu"
		}
	}
	return ""
}

func (h *host) checks() []check {
	checks := []check{{id: "disk", look: h.checkDisk}, {id: "namespaces", look: h.checkNamespaces}}
	for _, at := range h.places {
		checks = append(checks, check{id: at.Runtime, look: func(context.Context) finding { return h.checkPlace(at) }})
	}
	return append(checks, check{id: "cgroups", look: h.checkCgroups}, check{id: "gpu", look: h.checkGPU})
}

// manualFix returns a finding whose remedy is for the user to do something and then run the doctor again.
func (r Request) manualFix(status CheckStatus, detail, first string) finding {
	return finding{status: status, detail: detail, advice: fault.Remedy{First: first, Command: r.again()}}
}

// again returns the request's command line, with more flags.
func (r Request) again(flags ...string) []string {
	words := fault.Command("doctor")
	if r.Name != "" {
		words = append(words, r.Name)
	}
	words = append(words, flags...)
	if r.Offline {
		words = append(words, "--offline")
	}
	return remedy.WithWait(r.Wait, words...)
}

// fixing returns the command line that repairs one sandbox.
func (r Request) fixing(name string) []string {
	r.Name = name
	return r.again("--fix")
}

// keepFlags returns a finding's remedy. If that is `berth doctor NAME --fix`, it adds the request's flags.
func (r Request) keepFlags(name string, f finding) fault.Remedy {
	if !slices.Equal(f.advice.Command, Request{}.fixing(name)) {
		return f.advice
	}
	if r.Offline && f.fix == nil { // With --offline, the repair would be left out again.
		r.Offline = false
		f.advice.First = cmp.Or(f.advice.First,
			"leave out --offline, since this repair may make a request to the model")
	}
	f.advice.Command = r.fixing(name)
	return f.advice
}

// fixOf returns the driver's own advice. It offers no other runtime: an existing sandbox cannot change its runtime,
// and the others have checks of their own.
func fixOf(err error) string {
	if problem, ok := errors.AsType[*runtime.Error](err); ok && problem.FixInPlace != "" {
		return cmp.Or(problem.HostFix, problem.FixInPlace)
	}
	return remedy.ExplainIn(err, remedy.Situation{Command: []string{"doctor"}}).Remedy.First
}

func (h *host) unusable(at registry.Place, t trial) finding {
	detail, fix := fault.OneLine(t.err), fixOf(t.err)
	switch {
	case !h.isRequired(at):
		return skipped("no sandbox needs it; " + detail)
	case t.running:
		return h.request.manualFix(CheckWarn, "sandboxes run now, but none could start again: "+detail, fix)
	case len(h.requirements) == 0:
		detail = "no runtime is usable: " + detail
		for _, other := range h.candidates()[1:] {
			fix += "; or " + fixOf(h.trials[other]().err)
		}
	}
	return h.request.manualFix(CheckFail, detail, fix)
}

func (h *host) checkNamespaces(context.Context) finding {
	i := slices.IndexFunc(h.places, func(at registry.Place) bool { return h.KindOf(at).MakesNamespaces })
	if i < 0 {
		return skipped("no runtime needs them")
	}

	at := h.places[i]
	t := h.trials[at]()
	switch {
	case errors.Is(t.err, runtime.ErrNoNamespaces):
		return h.unusable(at, t)
	case t.err != nil:
		return skipped("only " + h.KindOf(at).Title + " can test user namespaces")
	case os.Getuid() == 0:
		return passed("root made the sandbox's namespaces, and needs no user namespace")
	}
	return passed("this user may make user namespaces")
}

func (h *host) checkPlace(at registry.Place) finding {
	t := h.trials[at]()
	switch {
	case errors.Is(t.err, runtime.ErrNoNamespaces):
		return skipped("it needs user namespaces, which are unavailable")
	case t.err != nil:
		return h.unusable(at, t)
	case h.KindOf(at).UsesEngine():
		return passed(at.Where() + ": " + t.proof)
	default:
		return passed(t.proof)
	}
}
