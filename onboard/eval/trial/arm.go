package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/onboard/fault"
	"berth/onboard/option"
	"berth/onboard/plan"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/registry"
)

// The arms that need no file and no model.
const (
	Oracle = "oracle" // runs the task's own solution
	Nop    = "nop"    // does nothing
)

// An Arm is one of the contestants of an eval.
type Arm struct {
	Name string
	// Digests has a digest for each setting that can change a trial's result, by the setting's name.
	Digests map[string]string

	builtin string         // Oracle, Nop, or empty for a config file
	request option.Request // with its config file read
	// agentImage is the image that the arm runs on because its agent names it, and the config file names none.
	agentImage string
	// cluster has the context and the namespace of an arm that runs on a cluster, as they were found when the eval
	// began. The user may switch the kubeconfig's own while it runs.
	cluster option.Options
}

// LoadArm reads a value of --arm, and refuses a config file that no sandbox could be made from. It writes nothing.
func LoadArm(ctx context.Context, store state.Store, text string) (Arm, error) {
	if text == Oracle || text == Nop {
		return builtinArm(text, option.Options{}), nil
	}

	base := filepath.Base(text)
	arm := Arm{Name: strings.TrimSuffix(base, filepath.Ext(base)), request: option.Request{Config: text}}
	if arm.Name == "" || arm.Name == Oracle || arm.Name == Nop {
		return arm, fault.BadValue("arm", text, fmt.Errorf("an arm's file cannot have the name %q", arm.Name))
	}
	if err := arm.request.LoadConfig(ctx); err != nil {
		return arm, err
	}
	if err := checkSettings(arm.request.File.Options); err != nil {
		return arm, arm.request.File.Blame(err, nil)
	}

	arm.request.Name = slotName(0)
	draft, err := planTrial(ctx, store, arm.request)
	if err != nil {
		if _, isInput := errors.AsType[*fault.InputError](err); isInput {
			err = arm.request.File.Blame(err, nil)
		}
		return arm, fmt.Errorf("the arm %s: %w", arm.Name, err)
	}
	if image := draft.Plan.Inputs.Image; draft.Agent.Image != "" && image == plan.DefaultImage(draft.Agent) {
		arm.agentImage = image
	}
	if place := draft.Plan.Place; store.KindOf(place).OnCluster() {
		arm.cluster = clusterOptions(place.Cluster)
	}
	arm.Digests = digestSettings(arm.request.File.Options)
	arm.Digests["sandbox"] = draft.Plan.Inputs.Digest() // It covers what a manifest or a Dockerfile holds.
	return arm, nil
}

// planTrial plans a new sandbox from a request, and reports nothing.
func planTrial(ctx context.Context, store state.Store, request option.Request) (*plan.Draft, error) {
	blank := state.Sandbox{Row: registry.Row{Name: request.Name}}
	return plan.Make(ctx, store, blank, request, report.NewReporter(func(report.Event) {}))
}

func builtinArm(name string, options option.Options) Arm {
	options["provider"] = []string{"echo"}
	return Arm{Name: name, Digests: map[string]string{}, builtin: name, request: option.Request{Options: options}}
}

// IsBuiltin reports whether the arm is Oracle or Nop.
func (a Arm) IsBuiltin() bool { return a.builtin != "" }

// In returns a built-in arm that works in the same surroundings as another arm: its runtime, image, tools, limits and
// network. An arm with a config file has its own, and is returned as it is.
func (a Arm) In(other Arm) Arm {
	if !a.IsBuiltin() {
		return a
	}
	a = builtinArm(a.builtin, other.environment("allow", "proxy", "ca-file", "storage"))
	a.cluster = other.cluster
	return a
}

// Surroundings returns what decides the programs and limits of a grader that runs as the arm does, by setting.
// A runtime that is named counts the same as one that is found.
func (a Arm) Surroundings(ctx context.Context, store state.Store) (map[string]string, error) {
	settings := a.environment()
	parts := digestSettings(settings)

	request := builtinArm(Oracle, settings).request
	request.Name = slotName(0)
	maps.Copy(request.Options, a.cluster)
	draft, err := planTrial(ctx, store, request)
	if err != nil {
		return nil, fmt.Errorf("the graders' sandbox: %w", err)
	}
	parts["runtime"], parts["sandbox"] = store.KindOf(draft.Plan.Place).Title, draft.Plan.Inputs.Digest()
	return parts, nil
}

// environment returns the settings that decide the arm's programs and limits, and those of some more flags.
func (a Arm) environment(more ...string) option.Options {
	settings := only(a.options(), append(environmentFlags(), more...))
	if a.agentImage != "" {
		settings["image"] = []string{a.agentImage}
	}
	return settings
}

func (a Arm) options() option.Options {
	if a.IsBuiltin() {
		return a.request.Options
	}
	return a.request.File.Options
}

// checkSettings refuses what would tie one trial to another, or show it files of this machine, such as the tests.
func checkSettings(options option.Options) error {
	for _, refused := range [][2]string{
		{"mount", "a trial sees no folder of this machine; put its files in the task's workspace folder"},
		{"repo", "a trial starts from the task's files"},
		{"snapshot", "a trial starts from the task's files"},
		{"workdir", "the task says where the work is"},
		{"check", "the task's tests judge a trial"},
		{"channel", "a trial takes no chat messages"},
		{"publish", "trials run side by side, and cannot share a port"},
	} {
		if values, _ := options.List(refused[0]); len(values) > 0 {
			return &fault.InputError{Flag: refused[0], Err: errors.New("an arm cannot have it: " + refused[1])}
		}
	}
	return nil
}

// digestSettings leaves out the settings that a user changes to get past a pause.
func digestSettings(options option.Options) map[string]string {
	free := append(option.KeyFlagNames(), "budget", "probe-timeout", "proxy", "ca-file")
	digests := map[string]string{}
	for name, values := range options {
		if !slices.Contains(free, name) {
			digests[name] = fingerprint.Sum([]byte(strings.Join(values, "\x00")))
		}
	}
	return digests
}
