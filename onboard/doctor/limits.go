package doctor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"berth/fingerprint"
	"berth/onboard/fault"
	"berth/onboard/option"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/limits"
)

// unmet returns the finding for a sandbox whose requirement the host does not meet, or the zero finding.
// It is only a warning if the sandbox is running, or if the requirement is optional.
func (h *host) unmet(need func(requirement) (optional bool, err error), without ...string) (worst finding) {
	for _, t := range h.requirements {
		optional, err := need(t)
		if err == nil || worst.status == CheckFail {
			continue
		}
		worst = h.request.manualFix(CheckFail, t.name+": "+fault.OneLine(err), fixOf(err))
		worst.advice.Or = &fault.Remedy{First: "to do without",
			Command: slices.Concat(fault.Command("onboard", t.name, "--resume", "--recreate-sandbox"), without)}
		if optional || h.runs(t) {
			worst.status = CheckWarn
		}
	}
	return worst
}

// offers reports whether a working runtime could give a new sandbox what spec asks for.
func (h *host) offers(ctx context.Context, spec runtime.Spec) (tried bool, err error) {
	for _, at := range h.places {
		if h.KindOf(at).OnCluster() { // What its nodes offer is not for a namespace to know.
			continue
		}
		if t := h.trials[at](); t.err == nil && (len(h.requirements) == 0 || h.needs(at)) {
			tried, err = true, t.driver.Supports(ctx, spec)
			if err == nil {
				break
			}
		}
	}
	return tried, err
}

// usesCluster reports whether a sandbox is on a cluster that works.
func (h *host) usesCluster() bool {
	return slices.ContainsFunc(h.places, func(at registry.Place) bool {
		return h.KindOf(at).OnCluster() && h.trials[at]().err == nil
	})
}

func (h *host) checkCgroups(ctx context.Context) finding {
	const byDefault = fingerprint.DefaultLimit
	named := func(t requirement) (bool, error) { return false, t.limits() }
	if found := h.unmet(named, "--memory", byDefault, "--cpus", option.None, "--pids", byDefault); found.status != "" {
		return found
	}
	tried, err := h.offers(ctx, runtime.Spec{Limits: fingerprint.Limits{Memory: 1 << 30, MilliCPUs: 1000, Pids: 1000}})
	switch {
	case !tried && h.usesCluster():
		return passed("a cluster's nodes enforce --memory and --cpus" + h.describeDefaults(ctx))
	case !tried:
		return skipped("no working runtime was found to test this with")
	case err != nil:
		// This is normal for a user without a cgroup, so the details are printed only on request.
		detail := "exact limits are unavailable, but no sandbox needs them: " +
			fault.CauseOf(err) + h.describeDefaults(ctx)
		found := h.request.manualFix(CheckSkipped, detail, "for exact limits, "+fixOf(err))
		found.summary = "exact limits are unavailable; --verbose says why"
		return found
	}
	return passed("--memory, --cpus and --pids can be enforced" + h.describeDefaults(ctx))
}

// describeDefaults says what a sandbox gets with no flags on each runtime in use, and names those that lack it.
func (h *host) describeDefaults(ctx context.Context) (text string) {
	for _, at := range h.places {
		tried := h.trials[at]()
		if tried.err != nil || len(h.requirements) > 0 && !h.needs(at) {
			continue
		}
		if defaults, err := tried.driver.Limits(ctx, runtime.Spec{}); err == nil {
			text += fmt.Sprintf("; the default on %s is %s", at.Runtime, defaults)
		}

		for _, t := range h.requirements {
			if t.at != at {
				continue
			}
			has, _ := tried.driver.Limits(ctx, t.spec) // The sandbox's own checks report an engine that fails.
			if has.Memory.By == limits.Pending || has.Pids.By == limits.Pending {
				text += fmt.Sprintf("; %s has %s", t.name, has)
			}
		}
	}
	return text
}

func (h *host) checkGPU(ctx context.Context) finding {
	gpus := func(t requirement) (bool, error) { return t.gpuOptional, t.gpus() }
	if found := h.unmet(gpus, "--gpu", "off"); found.status != "" {
		return found
	}
	wanted := slices.IndexFunc(h.requirements, func(t requirement) bool { return len(t.spec.GPUs) > 0 })
	switch {
	case wanted >= 0 && h.trials[h.requirements[wanted].at]().err != nil:
		return skipped("no working runtime was found to test this with")
	case wanted >= 0 && h.KindOf(h.requirements[wanted].at).OnCluster():
		return skipped("a cluster tells whether it has a GPU only when the sandbox starts")
	case wanted >= 0:
		return passed("the devices that sandboxes ask for can be attached")
	case !hasGPUDriver():
		return passed("there is no NVIDIA driver, and no sandbox needs one")
	}
	tried, err := h.offers(ctx,
		runtime.Spec{GPUs: []string{"all"}, CDIDirs: filepath.SplitList(h.Getenv("BERTH_CDI_DIRS"))})
	switch {
	case !tried:
		return skipped("no working runtime was found to test this with")
	case err != nil:
		detail := "no sandbox needs it; there is an NVIDIA driver, but no NVIDIA Container Toolkit is set up: "
		return h.request.manualFix(CheckSkipped, detail+fault.CauseOf(err),
			"before you use --gpu, "+fixOf(err))
	}
	return passed("the NVIDIA driver and Container Toolkit are there")
}

// hasGPUDriver looks for the kernel module or, for WSL, for nvidia-smi. It does not run the program,
// which takes seconds to wake a card.
func hasGPUDriver() bool {
	_, noModule := os.Stat("/proc/driver/nvidia/version")
	_, noProgram := exec.LookPath("nvidia-smi")
	return noModule == nil || noProgram == nil
}
