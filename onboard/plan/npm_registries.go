package plan

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"

	"berth/onboard/internal/npm"
	"berth/onboard/policy"
	"berth/onboard/state"
)

const (
	npmPreset      = "npm"
	npmWritePreset = "npm:write"
)

// npmRegistries records where the user's npm gets packages, so that npm in the sandbox does the same. It reads that
// for a new sandbox, and whenever --allow names an npm preset, which then holds for those registries too.
func (p *Draft) npmRegistries(context.Context) error {
	settings := &p.Plan.Settings
	mayPublish := slices.Contains(settings.Allow, npmWritePreset)
	named := p.Options.Has("allow") && (mayPublish || slices.Contains(settings.Allow, npmPreset))
	if isNew := p.sandbox.RecordedPlan().Settings.Route.Provider == ""; !isNew && !named {
		return nil
	}

	host, err := npm.ReadRegistries(p.store.Getenv)
	if err != nil { // A sandbox may have no use for npm, so this refuses nothing.
		if named {
			p.warnf("npm in the sandbox does not get your registry: %v", err)
		}
		return nil
	}
	var withheld []string
	settings.NPMRegistries, withheld = host.ForSandbox()
	if !named {
		return nil
	}

	for _, key := range withheld {
		p.warnf("npm's setting %s seems to have a token in its address, so the sandbox does not get it", key)
	}
	rules := slices.Clone(settings.Allow)
	for address := range maps.Values(settings.NPMRegistries) {
		rules = append(rules, registryRules(address, mayPublish)...)
	}
	parsed, err := policy.Parse(rules...)
	if err != nil {
		return refuse("allow", "%v", err)
	}
	settings.Allow = state.Spell(parsed)
	return nil
}

// registryRules returns the rules for one of the user's registries. Downloads are allowed from all of its host,
// because a registry may keep its archives outside its own path.
func registryRules(address string, mayPublish bool) []string {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	target, err := policy.ParseTarget(u.Hostname(), port)
	if err != nil {
		return nil
	}

	host := string(policy.Denial{Target: target}.Rule())
	if mayPublish {
		return []string{host}
	}
	audits := u.JoinPath("-/npm/v1/security").EscapedPath()
	return []string{"GET:" + host + "/**", "POST:" + host + audits + "/**"}
}
