package onboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"berth/fingerprint"
	"berth/registry"
	"berth/runtime"
)

// A host is this machine, as the sandboxes of one visit need it. Each question is put to it once.
type host struct {
	Berth
	visit    Visit
	lookUp   lookUp
	tenants  []tenant
	places   []registry.Place // those in use, and this environment's own
	noEngine error            // why the environment names no engine
	trials   map[registry.Place]func() trial
}

// A tenant is what one sandbox asks of the host.
type tenant struct {
	name         string
	at           registry.Place
	spec         runtime.Spec
	gpuOptional  bool
	limits, gpus func() error
}

// A trial is the attempt to prove a runtime.
type trial struct {
	driver runtime.Driver
	proof  string
	err    error
	// running is set where sandboxes run all the same, so that an error is only a threat.
	running bool
}

func (t trial) blocks() bool { return t.err != nil && !t.running }

func (b Berth) survey(ctx context.Context, visit Visit, names []string) *host {
	h := &host{Berth: b, visit: visit, lookUp: b.instancesOf(ctx, visit.Name), trials: map[registry.Place]func() trial{}}
	local, _ := b.place(Bwrap)
	h.places = []registry.Place{local}
	for _, name := range names {
		h.house(ctx, name)
	}
	if !slices.ContainsFunc(h.places, func(at registry.Place) bool { return at.Runtime == Docker }) {
		var engine registry.Place
		engine, h.noEngine = b.place(Docker)
		h.places = append(h.places, engine)
	}
	for _, at := range h.places {
		h.trials[at] = sync.OnceValue(func() trial { return h.try(ctx, at) })
	}
	return h
}

// house notes what a name needs, as far as its state can be read.
func (h *host) house(ctx context.Context, name string) {
	s, _ := h.load(name)
	plan := s.publishedPlan()
	if !s.row.HasSandbox() {
		plan = s.recordedPlan()
	}
	t := tenant{name: name, at: cmp.Or(s.row.Place, plan.Place), gpuOptional: plan.Inputs.GPU == fingerprint.GPUAuto,
		spec: specOf(runtime.Ref{Name: name, ID: s.row.Sandbox.ID}, plan.Inputs, plan.Settings, true)}
	if t.at.Runtime == "" {
		return
	}
	if t.at.Runtime == Bwrap { // which is one place, wherever the state folder once was
		t.at = h.places[0]
	}
	supports := func(spec runtime.Spec) func() error {
		return sync.OnceValue(func() error {
			if tried := h.trials[t.at](); tried.err == nil && (spec.Limits != fingerprint.Limits{} || len(spec.GPUs) > 0) {
				return tried.driver.Supports(ctx, spec)
			}
			return nil
		})
	}
	t.limits, t.gpus = supports(runtime.Spec{Limits: t.spec.Limits}), supports(runtime.Spec{GPUs: t.spec.GPUs, CDIDirs: t.spec.CDIDirs})
	if h.tenants = append(h.tenants, t); !slices.Contains(h.places, t.at) {
		h.places = append(h.places, t.at)
	}
}

func (h *host) needs(at registry.Place) bool {
	return slices.ContainsFunc(h.tenants, func(t tenant) bool { return t.at == at })
}

// runs reports whether a tenant's published sandbox is running.
func (h *host) runs(t tenant) bool {
	_, instances, _ := h.lookUp(t.at)
	return slices.ContainsFunc(instances, func(i runtime.Instance) bool { return i.Ref == t.spec.Ref && i.Running })
}

// glancePatience is all the time that an engine gets when the sandboxes are elsewhere.
const glancePatience = 300 * time.Millisecond

func (h *host) try(ctx context.Context, at registry.Place) (t trial) {
	if at.Runtime == Docker && h.noEngine != nil {
		return trial{err: h.noEngine}
	}
	// A container takes longer to start than all other checks together, and a trial of bubblewrap does not.
	glance, patience := at.Runtime == Docker && len(h.tenants) > 0 && !h.needs(at), checkPatience
	if glance {
		patience = glancePatience
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience,
		runtime.Unreachable.Because(fmt.Errorf("%s gave no answer in %s", cmp.Or(at.Engine.Host, at.Runtime), patience)))
	defer cancel()
	if glance {
		t.driver, _, t.err = h.list(ctx, at, "")
		t.proof = "it answers; no sandbox was started, since none needs it"
		return t
	}
	if at.Runtime == Bwrap { // whose list is of the state folder, which other checks judge
		t.driver, t.err = h.Driver(at)
	} else {
		t.driver, _, t.err = h.lookUp(at)
	}
	if t.err != nil {
		return t
	}
	t.running = slices.ContainsFunc(h.tenants, func(one tenant) bool { return one.at == at && h.runs(one) })
	if t.running && at.Runtime == Docker {
		t.proof = "a sandbox runs on it"
		return t
	}
	started, err := t.driver.Trial(ctx)
	if t.err, t.proof = err, "a trial sandbox started, and was isolated"; !started {
		t.proof = "it answers, and runs Linux containers; that one starts is not proved, since it has no image and the doctor pulls none"
	}
	return t
}

// vital reports whether a runtime's fault is a failure: a sandbox is on it, or
// there is no sandbox and no other runtime, and it is the one that is mended first.
func (h *host) vital(at registry.Place) bool {
	if len(h.tenants) > 0 {
		return h.needs(at)
	}
	usable := slices.ContainsFunc(h.places, func(at registry.Place) bool { return h.trials[at]().err == nil })
	return !usable && (at.Runtime == Bwrap) == (goruntime.GOOS == "linux")
}

// obstacle names the host's check that explains why a name's sandbox does not run.
func (h *host) obstacle(name string, running bool) string {
	for _, t := range h.tenants {
		switch {
		case t.name != name:
		case h.trials[t.at]().blocks() && errors.Is(h.trials[t.at]().err, runtime.ErrNoNamespaces):
			return "namespaces"
		case h.trials[t.at]().blocks():
			return t.at.Runtime
		case running:
		case t.limits() != nil:
			return "cgroups"
		case t.gpus() != nil && !t.gpuOptional:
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

// trouble is a finding whose remedy is a person's work, and then another look.
func (v Visit) trouble(status CheckStatus, detail, first string) finding {
	return finding{status: status, detail: detail, remedy: remedy{First: first, Command: v.again()}}
}

func (v Visit) again(flags ...string) []string {
	return append(slices.DeleteFunc(berth("doctor", v.Name), func(word string) bool { return word == "" }), flags...)
}

// fixOf is the driver's own advice.
func fixOf(err error) string {
	return explain(err, situation{command: []string{"doctor"}}).Remedy.First
}

func (h *host) unusable(at registry.Place, t trial) finding {
	detail, fix := oneLine(t.err), fixOf(t.err)
	if len(h.tenants) > 0 { // a published sandbox keeps its runtime
		fix = strings.TrimSuffix(fix, "; or use --runtime docker")
	}
	switch {
	case !h.vital(at):
		return skipped("no sandbox needs it; " + detail)
	case t.running:
		return h.visit.trouble(CheckWarn, "sandboxes run now, but none could start again: "+detail, fix)
	case len(h.tenants) == 0:
		detail, fix = "no runtime is usable: "+detail, strings.Replace(fix, "; or use --runtime docker", "", 1)
		if at.Runtime == Bwrap {
			fix += "; or " + fixOf(h.trials[h.places[1]]().err)
		}
	}
	return h.visit.trouble(CheckFail, detail, fix)
}

func (h *host) checkNamespaces(context.Context) finding {
	switch t := h.trials[h.places[0]](); {
	case errors.Is(t.err, runtime.ErrNoNamespaces):
		return h.unusable(h.places[0], t)
	case t.err != nil:
		return skipped("only bubblewrap can try them")
	case os.Getuid() == 0:
		return fine("root made the sandbox's namespaces, and needs no user namespace")
	}
	return fine("this user may make user namespaces")
}

func (h *host) checkPlace(at registry.Place) finding {
	switch t := h.trials[at](); {
	case errors.Is(t.err, runtime.ErrNoNamespaces):
		return skipped("it cannot make its namespaces")
	case t.err != nil:
		return h.unusable(at, t)
	case at.Runtime == Docker:
		return fine(at.Engine.Host + ": " + t.proof)
	default:
		return fine(t.proof)
	}
}

// unmet is the finding for the first tenant whose need the host does not meet. It
// only warns of one that is running, or that can do without.
func (h *host) unmet(need func(tenant) (optional bool, err error), without ...string) (worst finding) {
	for _, t := range h.tenants {
		optional, err := need(t)
		if err == nil || worst.status == CheckFail {
			continue
		}
		fix, _, _ := strings.Cut(fixOf(err), ", or use --gpu off")
		if _, rest, found := strings.Cut(fix, ", or "); found && strings.HasPrefix(fix, "leave it out") {
			fix = rest
		}
		worst = h.visit.trouble(CheckFail, t.name+": "+oneLine(err), fix)
		worst.remedy.Or = &remedy{First: "to do without", Command: slices.Concat(berth("onboard", t.name, "--resume", "--recreate-sandbox"), without)}
		if optional || h.runs(t) {
			worst.status = CheckWarn
		}
	}
	return worst
}

// offers asks whether a new sandbox could have something that no sandbox has, on a runtime that works.
func (h *host) offers(ctx context.Context, spec runtime.Spec) (tried bool, err error) {
	for _, at := range h.places {
		if t := h.trials[at](); t.err == nil && (len(h.tenants) == 0 || h.needs(at)) {
			if tried, err = true, t.driver.Supports(ctx, spec); err == nil {
				break
			}
		}
	}
	return tried, err
}

func (h *host) checkCgroups(ctx context.Context) finding {
	limits := func(t tenant) (bool, error) { return false, t.limits() }
	if found := h.unmet(limits, "--memory", none, "--cpus", none, "--pids", none); found.status != "" {
		return found
	}
	switch tried, err := h.offers(ctx, runtime.Spec{Limits: fingerprint.Limits{Memory: 1 << 30, MilliCPUs: 1000, Pids: 1000}}); {
	case !tried:
		return skipped("there is no runtime to ask")
	case err != nil:
		return skipped("no sandbox needs what is missing: " + causeOf(err))
	}
	return fine("--memory, --cpus and --pids can be enforced")
}

func (h *host) checkGPU(ctx context.Context) finding {
	if found := h.unmet(func(t tenant) (bool, error) { return t.gpuOptional, t.gpus() }, "--gpu", "off"); found.status != "" {
		return found
	}
	wanted := slices.IndexFunc(h.tenants, func(t tenant) bool { return len(t.spec.GPUs) > 0 })
	switch {
	case wanted >= 0 && h.trials[h.tenants[wanted].at]().err != nil:
		return skipped("there is no runtime to ask")
	case wanted >= 0:
		return fine("the devices that sandboxes ask for can be attached")
	case !hasGPUDriver():
		return fine("there is no NVIDIA driver, and no sandbox needs one")
	}
	switch tried, err := h.offers(ctx, runtime.Spec{GPUs: []string{"all"}, CDIDirs: filepath.SplitList(h.Getenv("BERTH_CDI_DIRS"))}); {
	case !tried:
		return skipped("there is no runtime to ask")
	case err != nil:
		return h.visit.trouble(CheckSkipped, "no sandbox needs it; there is an NVIDIA driver, but no NVIDIA Container Toolkit is set up: "+causeOf(err),
			"before you use --gpu, "+strings.TrimSuffix(fixOf(err), ", or use --gpu off"))
	}
	return fine("the NVIDIA driver and Container Toolkit are there")
}

// hasGPUDriver runs nothing: nvidia-smi takes seconds to wake a card. WSL has only the program.
func hasGPUDriver() bool {
	_, noModule := os.Stat("/proc/driver/nvidia/version")
	_, noProgram := exec.LookPath("nvidia-smi")
	return noModule == nil || noProgram == nil
}

// checkCaches leaves alone a runtime where a sandbox is yet to be made, or made again, from one.
func (h *host) checkCaches(ctx context.Context) finding {
	var removals []func(context.Context) error
	for _, at := range h.places {
		t := h.trials[at]()
		if t.err != nil {
			continue
		}
		unused, err := t.driver.UnusedCaches(ctx)
		if err != nil {
			return skipped("they could not be listed: " + oneLine(err))
		}
		if len(unused) > 0 && h.awaitsSandbox(ctx, at) {
			return skipped("they are kept while a sandbox is yet to be made")
		}
		for _, cache := range unused {
			removals = append(removals, func(ctx context.Context) error { return t.driver.RemoveCache(ctx, cache) })
		}
	}
	if len(removals) == 0 {
		return fine("none is unused")
	}
	return finding{status: CheckWarn, detail: fmt.Sprint("this home has caches that no sandbox uses: ", len(removals)),
		remedy: remedy{Command: h.visit.again("--fix")},
		fix: func(ctx context.Context, _ *nameLock) (did string, err error) {
			for _, remove := range removals {
				err = first(err, remove(ctx))
			}
			return "cleared the unused caches", err
		}}
}

func (h *host) awaitsSandbox(ctx context.Context, at registry.Place) bool {
	all, err := h.loadAll()
	_, instances, listErr := h.list(ctx, at, "")
	return err != nil || listErr != nil || slices.ContainsFunc(all, func(s storedEntry) bool {
		_, exists := sandboxFacts{instances: instances}.instance(s.row.Sandbox.ID)
		return s.err != nil || s.row.Place == at && (!exists || s.row.State == registry.Pending)
	})
}
