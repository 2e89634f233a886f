package plan

import (
	"context"
	"slices"
	"strings"

	"berth/journal/home"
	"berth/onboard/inference"
	"berth/onboard/option"
	"berth/registry"
)

const maxHeaders = 32

// headers settles the route's --header. Stored ones stay only while the route keeps its origin.
func (p *Draft) headers(context.Context) error {
	route := &p.Plan.Settings.Route
	var stored []registry.Header
	for _, old := range []registry.Route{p.sandbox.Row.Settings.Route, p.base.Settings.Route} {
		if old.Provider != "" && inference.SameOrigin(old, *route) {
			stored = old.Headers
		}
	}

	texts, named := p.Options.List("header")
	route.Headers = nil
	switch {
	case !named && p.Request.Config != "":
		return nil
	case !named:
		route.Headers = stored
		if len(stored) == 0 && len(p.base.Settings.Route.Headers) > 0 {
			p.events.Warn("the stored headers were for another endpoint, and are not sent to this one: " +
				"add --header if it needs any")
		}
		return nil
	case len(texts) > maxHeaders:
		return refuse("header", "there are more than the limit of %d headers", maxHeaders)
	case len(texts) > 0 && route.Provider == "echo":
		return refuse("header", "the provider echo has no endpoint: choose another with --provider")
	}

	for _, text := range texts {
		header, err := p.readHeader(text, stored)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(route.Headers, func(h registry.Header) bool { return h.Name == header.Name }) {
			return refuse("header", "%s is given twice: give it once, with commas between its values", header.Name)
		}
		route.Headers = append(route.Headers, header)
	}
	slices.SortFunc(route.Headers, func(a, b registry.Header) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// readHeader reads "NAME: VALUE". A variable that is not set leaves the stored value in use.
func (p *Draft) readHeader(text string, stored []registry.Header) (header registry.Header, err error) {
	name, value, found := strings.Cut(text, ":")
	if !found {
		name = ""
	}
	if header.Name, err = inference.CheckHeaderName(strings.TrimSpace(name)); err != nil {
		return header, refuse("header", "%w", err)
	}

	value = strings.TrimSpace(value)
	variable := option.HeaderVariable(value)
	if variable != "" {
		value = strings.TrimSpace(p.store.Getenv(variable))
	}
	if variable != option.TypedHeader(header.Name) {
		header.Env = variable
	}

	at := slices.IndexFunc(stored, func(h registry.Header) bool { return h.Name == header.Name && h.Env == header.Env })
	switch {
	case value == "" && variable == "":
		return header, refuse("header", "a header has no value after its colon")
	case value == "" && at >= 0:
		return stored[at], nil
	case value == "":
		return header, refuse("header", "%s is empty or not set: export it, with the value of %s", variable, header.Name)
	}
	if err := inference.CheckHeaderValue(value); err != nil {
		return header, refuse("header", "the value of %s %w", header.Name, err)
	}
	header.Value = p.Keyring.Add(home.NewSecret(value))
	return header, nil
}
