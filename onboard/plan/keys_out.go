package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"berth/onboard/fault"
	"berth/onboard/gateway/masking"
	"berth/onboard/internal/session"
	"berth/onboard/option"
	"berth/onboard/prose"
	"berth/onboard/state"
)

// keepKeyOut refuses a value that would carry the route's key or a bot's token into the sandbox.
func (p *Draft) keepKeyOut(context.Context) error {
	keys := masking.Keys(p.Plan.Settings, p.Plan.Channels, p.Keyring.Read)
	checks := map[string]string{"a command": strings.Join(p.Plan.Settings.Checks, "\n")}
	given := map[string]map[string]string{
		"env": p.Plan.Inputs.Env, "build-arg": p.Plan.Inputs.Build.Args, "check": checks,
		"setup":   {"a command": strings.Join(p.Plan.Inputs.Setup, "\n")},
		"service": {"a command": strings.Join(p.Plan.Settings.Services, "\n")},
	}

	for flag, pairs := range given {
		for name, value := range pairs {
			if keys.Holds(value) {
				return refuse(flag, "%s holds a key or a token, which stays on the host: "+
					"leave it out, since Berth adds it to each request that needs it", name)
			}
		}
	}
	return nil
}

// refuseHandedKeys refuses a --secret that holds the route's key or a bot's token. A sandbox that has one already
// goes on, unless the flag is named again: its gateway leaves the variable out.
func (p *Draft) refuseHandedKeys(context.Context) error {
	found := ExposedKeys(p.Keyring, p.Plan)
	if found == nil {
		return nil
	}

	old := ExposedKeys(p.Keyring, p.sandbox.PublishedPlan())
	if p.Options.Has("secret") || old == nil || !slices.Equal(old.Names, found.Names) {
		return &fault.InputError{Flag: "secret", Err: found}
	}

	if !p.Request.DryRun { // the doctor makes such a run, and has a check of its own for this
		p.warnf("%s holds the model's key or a bot's token, "+
			"and is left out whenever the sandbox starts; `berth doctor %s` says what to do",
			prose.List(found.Names), p.sandbox.Row.Name)
	}
	return nil
}

// ExposedKeys returns nil if no --secret of the plan holds one of its keys.
func ExposedKeys(k *state.Keyring, plan session.Plan) *fault.HandedKeyError {
	names := masking.ExposedKeys(plan.Settings, plan.Channels, k.Read)
	if len(names) == 0 {
		return nil
	}

	others := maps.Clone(plan.Settings.Handed)
	for _, name := range names {
		delete(others, name)
	}
	if len(others) == 0 {
		return &fault.HandedKeyError{Names: names, Flags: []string{"--secret", option.None}}
	}
	return &fault.HandedKeyError{Names: names, Flags: option.SecretFlags(others)}
}
