package onboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"berth/onboard/agent"
	"berth/onboard/inference"
	"berth/onboard/internal/services"
	"berth/runtime"
)

// A topic is one question that the wizard may ask.
type topic struct {
	id, label string
	flags     []string // any of them answers it; its answer is the value of the first
	// ask returns nil where the question does not apply.
	ask   func(*draft, context.Context) *Question
	check func(d *draft, ctx context.Context, current string) *refusal
}

// topics are in the order that they are asked in.
func topics() []topic {
	route, sandbox := (*draft).checkRoute, (*draft).checkSandbox
	all := []topic{
		{"provider", "provider", []string{"provider"}, (*draft).askProvider, nil},
		{"endpoint", "endpoint", []string{"endpoint"}, (*draft).askEndpoint, route},
		{"key-source", "key", keyFlagNames(), (*draft).askKeySource, route},
		{"key", "key", keyFlagNames(), (*draft).askKey, route},
		{"model", "model", []string{"model"}, (*draft).askModel, route},
		{"agent", "agent", []string{"agent"}, (*draft).askAgent, nil},
		{"options", "", nil, (*draft).askOptions, nil},
		{"runtime", "runtime", []string{"runtime"}, option(Question{Kind: AskOne, Prompt: "What should the sandbox run on?", Default: "auto", Choices: []Choice{
			{"auto", "Automatic", "bubblewrap where it works, else Docker"}, {Bwrap, "bubblewrap", "this machine's own programs"}, {Docker, "Docker or Podman", "an image of your choice"}}}), sandbox},
		{"image", "image", []string{"image", "from"}, (*draft).askImage, sandbox},
		{"memory", "memory", []string{"memory"}, option(Question{Prompt: "How much memory may it use?", Hint: "Such as 2g, or none for no limit.", Default: none}), sandbox},
		{"cpus", "cpus", []string{"cpus"}, option(Question{Prompt: "How many processors may it use?", Hint: "Such as 1.5, or none for no limit.", Default: none}), sandbox},
		{"mount", "mount", []string{"mount"}, option(Question{Prompt: "Should it see a folder of yours?", Hint: "Such as ~/app:/workspace/app. Add :rw to let it write there.", Default: none}), sandbox},
		{"gpu", "gpu", []string{"gpu"}, option(Question{Kind: AskOne, Prompt: "Should it have a GPU?", Default: "off", Choices: []Choice{
			{"off", "No", ""}, {"auto", "If there is one", ""}, {"all", "Yes, all of them", "fails if none works"}}}), sandbox},
		{"channels", "channels", []string{"channel"}, (*draft).askChannels, (*draft).checkTokens},
	}
	for _, service := range services.All() {
		for _, token := range []services.Variable{service.Token, service.AppToken} {
			if token.Name != "" {
				all = append(all, topic{token.Name, service.Name, nil, askToken(service, token), (*draft).checkTokens})
			}
		}
	}
	return append(all, topic{"autostart", "autostart", nil, (*draft).askAutostart, nil}, topic{"review", "", nil, (*draft).askReview, nil})
}

// topicOf returns the zero topic for a question that is none, such as the name.
func topicOf(id string) topic {
	all := append(topics(), topic{id: id})
	return all[slices.IndexFunc(all, func(t topic) bool { return t.id == id })]
}

func nameQuestion(existing []storedEntry) *Question {
	q := &Question{ID: "name", Prompt: "What should the sandbox be called?", Hint: "Lower-case letters, digits and hyphens.", Default: "demo"}
	for n := 2; slices.ContainsFunc(existing, func(s storedEntry) bool { return s.row.Name == q.Default }); n++ {
		q.Default = fmt.Sprint("demo-", n)
	}
	return q
}

func resumeQuestion(unfinished []storedEntry, orNew bool) *Question {
	q := &Question{ID: "resume", Kind: AskOne, Prompt: "An onboarding is unfinished.", Default: "resume " + unfinished[0].row.Name}
	for _, s := range unfinished {
		name, drops := s.row.Name, "drops its answers"
		if s.row.HasSandbox() {
			drops = "drops the change, and keeps the sandbox"
		}
		q.Choices = append(q.Choices, Choice{"resume " + name, "Resume " + name, "asks nothing twice"}, Choice{"fresh " + name, "Start over with " + name, drops})
	}
	if failure := unfinished[0].latest.Failure; failure != nil && len(unfinished) == 1 {
		q.Hint = failure.Message
	}
	if orNew {
		q.Choices = append(q.Choices, Choice{"new", "Make another sandbox", ""})
	}
	return q
}

func whichQuestion(names []string) *Question {
	q := &Question{ID: "resume", Kind: AskOne, Prompt: "Which sandbox?", Default: "resume " + names[0]}
	for _, name := range names {
		q.Choices = append(q.Choices, Choice{"resume " + name, name, ""})
	}
	return q
}

func driftQuestion(result Result) *Question {
	q := &Question{ID: "drift", Kind: AskOne, Prompt: "This change needs a new sandbox for " + result.Name + ".", Default: later,
		Hint:    "Its workspace and home folder are kept. What runs in it now is stopped.",
		Table:   [][]string{{"", "before", "after"}},
		Choices: []Choice{{later, "Leave it as it is", ""}, {"recreate", "Recreate the sandbox", ""}}}
	for _, d := range result.Drift {
		if len(d.Files) > 0 {
			d.Recorded, d.Requested = "as built", "changed: "+strings.Join(d.Files, ", ")
		}
		q.Table = append(q.Table, []string{d.Field, d.Recorded, d.Requested})
	}
	return q
}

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
				names, err := inference.Client{Provider: p, Endpoint: p.Endpoint, Transport: &http.Transport{DisableKeepAlives: true}}.Models(ctx)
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

func (d *draft) foundKeys(variables []string) []string {
	return slices.DeleteFunc(slices.Clone(variables), func(name string) bool { return d.iv.Getenv(name) == "" })
}

// askProvider puts first what is at hand: a server that runs, and then a key that is set.
func (d *draft) askProvider(ctx context.Context) *Question {
	running := runningServers(ctx)
	var servers, keyed, rest []Choice
	for _, p := range inference.Providers() {
		models, runs := running[p.Name]
		switch keys := d.foundKeys(p.KeyVariables); {
		case runs:
			servers = append(servers, Choice{p.Name, p.Title, fmt.Sprintf("runs on this machine, with %d model%s", len(models), map[bool]string{false: "s"}[len(models) == 1])})
		case len(keys) > 0:
			keyed = append(keyed, Choice{p.Name, p.Title, keys[0] + " is set"})
		case p.Echo:
			rest = append([]Choice{{p.Name, "No model yet", "echo: it repeats the prompt"}}, rest...)
		default:
			rest = append(rest, Choice{p.Name, p.Title, ""})
		}
	}
	choices := slices.Concat(servers, keyed, rest)
	return &Question{Kind: AskOne, Prompt: "Where does the model come from?", Choices: choices, Default: choices[0].Value}
}

func (d *draft) askEndpoint(ctx context.Context) *Question {
	p := d.provider()
	if p.Echo || len(p.KeyVariables) > 0 || d.plan.Settings.Route.Server().File != "" {
		return nil
	}
	q := &Question{Prompt: "What is the endpoint's URL?", Hint: "Such as http://localhost:8000/v1.", Default: p.Endpoint}
	if p.Local && !slices.Contains(d.iv.redo, "endpoint") {
		if _, err := d.models(ctx); !is(inference.Down, inference.TooSlow)(err) {
			return nil
		}
		q.Hint = p.Title + " does not answer at its usual address. Start it, or name another."
	}
	return q
}

// wantsKey is true of a hosted provider, and of any other endpoint once it has said so.
func (d *draft) wantsKey(ctx context.Context) bool {
	if d.given("key-source") == paste || slices.Contains(d.iv.redo, "key") {
		return true
	}
	if p := d.provider(); p.Echo || len(p.KeyVariables) > 0 || d.plan.Settings.Route.Server().File != "" {
		return !p.Echo && len(p.KeyVariables) > 0 && d.plan.Settings.Route.Key == ""
	}
	_, err := d.models(ctx)
	return is(inference.KeyRefused)(err)
}

func (d *draft) askKeySource(ctx context.Context) *Question {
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
	q := &Question{Kind: AskOne, Prompt: "Which key should it use?", Hint: "It is sent to " + inference.Origin(d.plan.Settings.Route.Endpoint) + ", and never enters the sandbox.", Default: paste}
	for _, name := range found {
		q.Choices = append(q.Choices, Choice{name, "The one in " + name, ""})
	}
	if q.Choices = append(q.Choices, Choice{paste, "Paste a key", ""}); hosted && d.iv.problems["key-source"] == "" {
		q.Default = found[0]
	}
	return q
}

func (d *draft) askKey(ctx context.Context) *Question {
	if source := d.given("key-source"); source != "" && source != paste || !d.wantsKey(ctx) {
		return nil
	}
	return &Question{Kind: AskSecret, Prompt: "Paste the key for " + inference.Origin(d.plan.Settings.Route.Endpoint) + ".", Hint: "The endpoint wants one. It is stored on this machine, and never enters the sandbox."}
}

func (d *draft) askModel(ctx context.Context) *Question {
	if d.provider().Echo {
		return nil
	}
	const most = 5000
	names, _ := d.models(ctx)
	if len(names) == 0 {
		return &Question{Prompt: "Which model?", Hint: "The endpoint lists none, so type its name."}
	}
	q := &Question{Kind: AskOne, Open: true, Prompt: "Which model?", Hint: "Type to filter, or to name one that is not listed.", Default: names[0]}
	for _, name := range names[:min(len(names), most)] {
		q.Choices = append(q.Choices, Choice{name, name, ""})
	}
	return q
}

func (d *draft) askAgent(context.Context) *Question {
	q := &Question{Kind: AskOne, Prompt: "Which agent?", Default: agent.Default}
	for _, a := range agent.All() {
		title, note, _ := strings.Cut(a.Title, ": ")
		q.Choices = append(q.Choices, Choice{a.Name, title, note})
	}
	return q
}

func (d *draft) askOptions(context.Context) *Question {
	return &Question{Kind: AskOne, Prompt: "How should the sandbox be set up?", Default: "defaults", Choices: []Choice{
		{"defaults", "With the defaults", "sees none of your files, and has no limits"},
		{customise, "Let me choose", "runtime, image, memory, processors, a folder, GPU"}}}
}

// option is a question for those who did not take the defaults.
func option(q Question) func(*draft, context.Context) *Question {
	return func(d *draft, _ context.Context) *Question {
		if d.given("options") != customise {
			return nil
		}
		return &q
	}
}

func (d *draft) askImage(ctx context.Context) *Question {
	if on, _ := d.options.one("runtime"); on != Docker {
		return nil
	}
	q := Question{Prompt: "Which image?", Hint: "It needs a shell, and nothing else.", Default: runtime.DefaultImage}
	if a, err := agent.Of(d.plan.Inputs, d.plan.Settings); err == nil && a.Image != "" {
		q.Hint, q.Default = "The default has all that "+a.Name+" needs.", a.Image
		if a.Node != "" {
			q.Hint += " Another must have " + listOf(append([]string{"Node " + a.Node + " or later"}, a.Needs...)) + "."
		}
	}
	return option(q)(d, ctx)
}

func (d *draft) askChannels(context.Context) *Question {
	q := &Question{Kind: AskMany, Prompt: "Should it answer in a chat?", Hint: "Choose any, or none. They can be added later."}
	for _, s := range services.All() {
		note := ""
		if d.iv.Getenv(s.Token.Name) != "" {
			note = "would use " + s.Token.Name
		}
		q.Choices = append(q.Choices, Choice{s.Name, s.Title, note})
	}
	return q
}

func askToken(service services.Service, token services.Variable) func(*draft, context.Context) *Question {
	return func(d *draft, _ context.Context) *Question {
		if d.plan.Channels.Find(service.Name).Name == "" || d.iv.Getenv(token.Name) != "" && !slices.Contains(d.iv.redo, token.Name) {
			return nil
		}
		return &Question{Kind: AskSecret, Prompt: "Paste the " + service.Title + " token (" + token.Name + ").", Hint: "It is " + token.Form + "."}
	}
}

// askAutostart is for a bot, which is of no use while it is down, and is asked only where a yes can be kept.
func (d *draft) askAutostart(ctx context.Context) *Question {
	if service := d.iv.Autostart(); len(d.plan.Channels) == 0 || !service.Available(ctx) || service.State(ctx).Enabled {
		return nil
	}
	return &Question{Kind: AskOne, Prompt: "Should it come back by itself after a reboot?", Default: yes,
		Hint:    "This adds a service of your own for all your sandboxes. `berth autostart disable` removes it.",
		Choices: []Choice{{yes, "Yes", "and a gateway that dies is restarted"}, {"no", "No", "`berth start` brings it back"}}}
}

func (d *draft) askReview(ctx context.Context) *Question {
	q := &Question{Kind: AskOne, Prompt: "Make this sandbox?", Hint: "Nothing has been made yet.", Default: "create",
		Choices: []Choice{{"create", "Make it", ""}, {later, "Not now", "the answers are kept"}}, Table: [][]string{{"name", d.row.Name}}}
	if refused := d.checkSandbox(ctx, "review"); refused != nil {
		d.iv.problems["review"] = refused.problem
	}
	options := d.optionsOf(d.plan)
	for _, flag := range Flags() {
		label, value := flag.Name, strings.Join(options[flag.Name], ", ")
		if slices.Contains(keyFlagNames(), label) && value != "" {
			label, value = "key", cmp.Or(map[string]string{typedKey: "entered"}[value], "from "+value)
		}
		if value != "" {
			q.Table = append(q.Table, []string{label, value})
		}
	}
	if d.given("autostart") == yes {
		q.Table = append(q.Table, []string{"autostart", yes})
	}
	return q
}
