package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"berth/onboard/inference"
	"berth/onboard/internal/session"
	"berth/onboard/option"
	"berth/registry"
)

const maxFallbacks = 8

// fallbacks settles the routes after the first, which has its key by now.
func (p *Draft) fallbacks(ctx context.Context) error {
	settings := &p.Plan.Settings
	texts, named := p.Options.List("fallback")
	if !named {
		settings.Fallbacks = slices.Clone(settings.Fallbacks)
		for i := range settings.Fallbacks {
			p.keepFallback(ctx, &settings.Fallbacks[i])
		}
		return nil
	}
	if len(texts) > maxFallbacks {
		return refuse("fallback", "there are more than the limit of %d fallbacks", maxFallbacks)
	}

	settings.Fallbacks = nil
	for i, text := range texts {
		route, err := p.readFallback(ctx, text)
		same := func(other registry.Route) bool { return sameModel(route, other) && route.Key == other.Key }
		if err == nil && slices.ContainsFunc(settings.Routes(), same) {
			err = errors.New("it has the same endpoint, model and key as a route before it")
		}
		if err != nil && len(texts) > 1 {
			err = fmt.Errorf("number %d: %w", i+1, err)
		}
		if err != nil {
			return refuse("fallback", "%w", err)
		}
		settings.Fallbacks = append(settings.Fallbacks, route)
	}
	return nil
}

func sameModel(a, b registry.Route) bool {
	return a.Provider == b.Provider && inference.Root(a.Endpoint) == inference.Root(b.Endpoint) && a.Model == b.Model
}

// keepFallback brings a recorded fallback's key up to date, as key does for the first route.
func (p *Draft) keepFallback(ctx context.Context, route *registry.Route) {
	first, old := p.Plan.Settings.Route, p.base.Settings.Route
	borrowed := route.KeySource.Env == "" && route.Key == old.Key && inference.SameOrigin(*route, old)
	published := slices.ContainsFunc(p.sandbox.Row.Settings.Fallbacks,
		func(other registry.Route) bool { return other.Key == route.Key })

	switch {
	case borrowed && inference.SameOrigin(*route, first):
		route.Key, route.Headers = first.Key, first.Headers
	case route.KeySource.Env != "" && route.Probe.Of == "" && !published:
		// The key has not passed a probe, and may have been corrected since.
		if key, err := p.readKey(ctx, inference.Provider{}, route.KeySource); err == nil {
			route.Key = p.Keyring.Add(key)
		}
	}
}

func (p *Draft) readFallback(ctx context.Context, text string) (route registry.Route, err error) {
	given, err := option.ParseFallback(text)
	if err != nil {
		return route, err
	}
	if given.Provider == "" {
		return route, errors.New("add provider=, one of " + strings.Join(inference.ProviderNames(), ", "))
	}
	provider, err := inference.LookUp(given.Provider)
	if err != nil {
		return route, err
	}

	route = registry.Route{Provider: provider.Name, Endpoint: provider.Endpoint, Model: given.Model}
	if given.Endpoint != "" {
		if route.Endpoint, err = provider.ParseEndpoint(given.Endpoint); err != nil {
			return route, fmt.Errorf("its endpoint: %w", err)
		}
	}
	switch {
	case provider.Echo:
		return route, errors.New("the provider echo has no model, and would pass an outage off as an answer")
	case route.Endpoint == "":
		return route, errors.New("add endpoint=, the URL of the server")
	case route.Model == "":
		return route, errors.New("add model=, the model to use there")
	case option.IsProviderKey(route.Model):
		return route, errKeyAsModel
	case len(route.Model) > maxModelName || strings.ContainsFunc(route.Model, unicode.IsControl):
		return route, fmt.Errorf("a model's name must be one line of at most %d bytes", maxModelName)
	case provider.ServesFile(route.Model) && given.Endpoint == "":
		return route, errors.New("only the first route can be a file: start a server for it, and add its endpoint=")
	}
	return route, p.fallbackKey(ctx, &route, provider, given.KeyVariable)
}

// fallbackKey reads the variable that is named. With none, the key is the first route's if the two have the same
// origin, and otherwise in the provider's usual variable.
func (p *Draft) fallbackKey(
	ctx context.Context, route *registry.Route, provider inference.Provider, variable string,
) error {
	first, named := p.Plan.Settings.Route, variable != ""
	switch {
	case variable == option.None:
		return nil
	case named && !option.LooksLikeVariable(variable, p.store.Getenv):
		return errors.New("api-key-env= takes a variable's name, such as OPENAI_API_KEY, " +
			"and this looks like the key itself")
	case !named && inference.SameOrigin(*route, first):
		route.Key, route.Headers = first.Key, first.Headers
		return nil
	case !named && len(provider.KeyVariables) == 0:
		return nil
	case !named:
		isSet := func(name string) bool { return p.store.Getenv(name) != "" }
		variable = provider.KeyVariables[max(0, slices.IndexFunc(provider.KeyVariables, isSet))]
	}

	route.KeySource.Env = variable
	key, err := p.readKey(ctx, provider, route.KeySource)
	if !errors.Is(err, errKeyUnset) {
		route.Key = p.Keyring.Add(key)
		return err
	}
	for _, old := range p.recordedFallbacks() {
		if old.Key != "" && inference.SameOrigin(old, *route) && (!named || old.KeySource.Env == variable) {
			route.Key, route.KeySource.Env = old.Key, cmp.Or(old.KeySource.Env, variable)
			return nil
		}
	}
	return fmt.Errorf("its key is missing: set %s, or name another variable with api-key-env=", variable)
}

func (p *Draft) recordedFallbacks() []registry.Route {
	return slices.Concat(p.base.Settings.Fallbacks, p.sandbox.Row.Settings.Fallbacks)
}

// SubjectOf is Subject for another of the plan's routes.
func SubjectOf(plan session.Plan, route registry.Route) string {
	plan.Settings.Route = route
	return Subject(plan)
}

// UnprovedFallbacks returns the indexes of the fallbacks that have not passed their probe.
func UnprovedFallbacks(plan session.Plan) (indexes []int) {
	for i, route := range plan.Settings.Fallbacks {
		if route.Probe.Of != SubjectOf(plan, route) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// carryFallbackReceipts gives each fallback the receipt that is about it, and takes away any other.
func (p *Draft) carryFallbackReceipts() {
	for i := range p.Plan.Settings.Fallbacks {
		route := &p.Plan.Settings.Fallbacks[i]
		route.Probe = registry.Probe{}
		for _, old := range p.recordedFallbacks() {
			if old.Probe.Of == SubjectOf(p.Plan, *route) && !p.Request.Reprobe {
				route.Endpoint, route.Probe = old.Endpoint, old.Probe
				break
			}
		}
	}
}
