package wizard

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"berth/onboard/fault"
	"berth/onboard/inference"
	"berth/onboard/option"
	"berth/onboard/prose"
)

// runningServers asks each local provider's usual port for its models, with no key.
func runningServers(ctx context.Context) map[string][]string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var mu sync.Mutex
	var all sync.WaitGroup
	found := map[string][]string{}
	for _, p := range inference.Providers() {
		if p.Local {
			all.Go(func() {
				transport := &http.Transport{DisableKeepAlives: true}
				names, err := inference.Client{Provider: p, Endpoint: p.Endpoint, Transport: transport}.Models(ctx)
				mu.Lock()
				defer mu.Unlock()
				if len(names) > 0 || err == nil && p.Digests != "" {
					found[p.Name] = names
				}
			})
		}
	}
	all.Wait()
	return found
}

func (d *partialPlan) foundKeys(variables []string) []string {
	return slices.DeleteFunc(slices.Clone(variables), func(name string) bool { return d.iv.Store.Getenv(name) == "" })
}

// askProvider lists running local servers first, then providers whose key is in the environment, then the rest.
func (d *partialPlan) askProvider(ctx context.Context) *Question {
	running := runningServers(ctx)
	var servers, keyed, rest []Choice
	for _, p := range inference.Providers() {
		models, runs := running[p.Name]
		keys := d.foundKeys(p.KeyVariables)
		switch {
		case runs:
			note := "runs on this machine, with " + prose.Count(len(models), "model")
			servers = append(servers, Choice{p.Name, p.Title, note})
		case len(keys) > 0:
			keyed = append(keyed, Choice{p.Name, p.Title, keys[0] + " is set"})
		case p.Echo:
			rest = append([]Choice{{p.Name, "No model yet", "echo: it repeats the prompt"}}, rest...)
		default:
			rest = append(rest, Choice{p.Name, p.Title, ""})
		}
	}
	choices := slices.Concat(servers, keyed, rest)
	return &Question{Kind: AskOne, Prompt: "Where does the model come from?", Choices: choices,
		Default: choices[0].Value}
}

func (d *partialPlan) askEndpoint(ctx context.Context) *Question {
	p := d.provider()
	if p.Echo || len(p.KeyVariables) > 0 && p.Endpoint != "" || d.Plan.Settings.Route.Server().File != "" {
		return nil
	}
	q := &Question{Prompt: "What is the endpoint's URL?", Hint: "Such as " + p.ExampleEndpoint() + ".",
		Default: p.Endpoint}
	if p.Regional != "" {
		q.Prompt = "What is the region, or the endpoint's URL?"
	}
	if p.Local && !slices.Contains(d.iv.reopened, "endpoint") {
		if _, err := d.models(ctx); !fault.IsAny(inference.Down, inference.TooSlow)(err) {
			return nil
		}
		q.Hint = p.Title + " does not answer at its usual address. Start it, or name another."
	}
	return q
}

// wantsKey reports whether to ask for a key: for a hosted provider, or an endpoint that refuses a request without one.
func (d *partialPlan) wantsKey(ctx context.Context) bool {
	if d.AnswerTo("key-source") == option.Paste || slices.Contains(d.iv.reopened, "key") {
		return true
	}
	if d.picked("key") && !d.provider().Echo || d.picked("provider") && len(d.provider().KeyVariables) > 0 {
		return true
	}
	if p := d.provider(); p.Echo || len(p.KeyVariables) > 0 || d.Plan.Settings.Route.Server().File != "" {
		return !p.Echo && len(p.KeyVariables) > 0 && d.Plan.Settings.Route.Key == ""
	}
	_, err := d.models(ctx)
	return fault.IsAny(inference.KeyRefused)(err)
}

func (d *partialPlan) askKeySource(ctx context.Context) *Question {
	variables := d.provider().KeyVariables
	hosted := len(variables) > 0
	for _, p := range inference.Providers() {
		if !hosted {
			variables = append(variables, p.KeyVariables...)
		}
	}
	found := d.foundKeys(variables)
	if len(found) == 0 || d.answered("key") || !d.wantsKey(ctx) {
		return nil
	}
	q := &Question{
		Kind:   AskOne,
		Prompt: "Which key should it use?",
		Hint: "It is sent to " + inference.Origin(d.Plan.Settings.Route.Endpoint) +
			", and never enters the sandbox.",
		Default: option.Paste,
	}
	for _, name := range found {
		q.Choices = append(q.Choices, Choice{name, "The one in " + name, ""})
	}
	q.Choices = append(q.Choices, Choice{option.Paste, "Paste a key", ""})
	if hosted && d.iv.problems["key-source"] == "" {
		q.Default = found[0]
	}
	return q
}

func (d *partialPlan) askKey(ctx context.Context) *Question {
	if source := d.AnswerTo("key-source"); source != "" && source != option.Paste || !d.wantsKey(ctx) {
		return nil
	}
	return &Question{
		Kind:   AskSecret,
		Prompt: "Paste the key for " + inference.Origin(d.Plan.Settings.Route.Endpoint) + ".",
		Hint:   "This endpoint needs a key. It is stored on this machine, and never enters the sandbox.",
	}
}

func (d *partialPlan) askModel(ctx context.Context) *Question {
	if d.provider().Echo {
		return nil
	}
	const most = 5000
	names, _ := d.models(ctx)
	if len(names) == 0 {
		hint := "The endpoint lists no models, so type the model's name."
		if download := d.provider().Download; download != nil {
			hint = "The server has no model yet. Run `" + strings.Join(download, " ") + " NAME` in another terminal, then type the name."
		}
		return &Question{Prompt: "Which model?", Hint: hint}
	}
	q := &Question{Kind: AskOne, Open: true, Prompt: "Which model?",
		Hint: "Type to filter, or to name one that is not listed.", Default: names[0]}
	for _, name := range names[:min(len(names), most)] {
		q.Choices = append(q.Choices, Choice{name, name, ""})
	}
	return q
}
