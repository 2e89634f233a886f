package router

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"berth/onboard/inference"
	"berth/onboard/inference/quirk"
	"berth/registry"
)

// maxTargets bounds the rules that are kept, since an agent may choose among any number of models.
const maxTargets = 64

// A target is what one set of rules is about.
type target struct {
	route *Route
	model string
	api   registry.API
}

// A ruleBook keeps the rules of each target: those that the probe recorded, and those that refusals taught since.
type ruleBook struct {
	mu    sync.Mutex
	rules map[target]quirk.Rules
}

// quirks fits a call to its endpoint's oddities.
func quirks(next Send) Send {
	book := &ruleBook{rules: map[target]quirk.Rules{}}
	return func(ctx context.Context, call Call) (*http.Response, error) {
		// Counting tokens and compacting take other members than a completion does.
		if !call.isCompletion() {
			return next(ctx, call)
		}

		to := target{call.Route, call.Model, call.API}
		answer, learned, err := book.update(to).Send(call.Body, func(body []byte) (*http.Response, error) {
			call.Body = body
			return next(ctx, call)
		})
		if len(learned) > 0 {
			book.update(to, learned...)
		}
		return answer, err
	}
}

// update adds quirks to a target's rules, and returns those.
func (b *ruleBook) update(to target, learned ...registry.Quirk) quirk.Rules {
	b.mu.Lock()
	defer b.mu.Unlock()

	rules, kept := b.rules[to]
	if !kept {
		route := to.route.Stored
		if to.model != route.Model { // The probe was about another model.
			route.Model, route.Probe = to.model, registry.Probe{}
		}
		rules = inference.RulesFor(route, to.api)
	}
	for _, q := range learned {
		if !slices.Contains(rules.Quirks, q) {
			rules = rules.With(q)
		}
	}
	if kept || len(b.rules) < maxTargets {
		b.rules[to] = rules
	}
	return rules
}
