package wizard

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/onboard/agent"
	"berth/onboard/internal/services"
	"berth/onboard/keepalive"
	"berth/onboard/messaging"
	"berth/onboard/option"
	"berth/onboard/prose"
	"berth/runtime"
)

// A topic is one question that the wizard may ask.
type topic struct {
	id, label string
	// ask returns nil where the question does not apply.
	ask   func(*partialPlan, context.Context) *Question
	check func(d *partialPlan, ctx context.Context, current string) *refusal
}

// topics are in the order that they are asked in.
func topics() []topic {
	route, sandbox := (*partialPlan).checkRoute, (*partialPlan).checkSandbox
	all := []topic{
		{menuID, "change", (*partialPlan).askMenu, nil},
		{"repo", "repo", (*partialPlan).askRepo, nil},
		{"provider", "provider", (*partialPlan).askProvider, nil},
		{"endpoint", "endpoint", (*partialPlan).askEndpoint, route},
		{"key-source", "key", (*partialPlan).askKeySource, route},
		{"key", "key", (*partialPlan).askKey, route},
		{"model", "model", (*partialPlan).askModel, route},
		{"fallback", "fallback", (*partialPlan).askFallback, nil},
		{"budget", "budget", (*partialPlan).askBudget, nil},
		{"price", "price", (*partialPlan).askPrice, (*partialPlan).checkPrices},
		{"agent", "agent", (*partialPlan).askAgent, nil},
		{"dotfiles", "dotfiles", (*partialPlan).askDotfiles, nil},
		{"credentials", "tokens", (*partialPlan).askCredentials, nil},
		{"allow", "allow", (*partialPlan).askAllow, nil},
		{"devcontainer", "dev container", (*partialPlan).askDevContainer, sandbox},
		{"options", "", (*partialPlan).askOptions, nil},
		{"runtime", "runtime", (*partialPlan).askRuntime, (*partialPlan).checkPlace},
		{"kube-context", "context", (*partialPlan).askKubeContext, (*partialPlan).checkPlace},
		{"namespace", "namespace", (*partialPlan).askNamespace, sandbox},
		{"storage", "storage", (*partialPlan).askStorage, sandbox},
		{"image", "image", (*partialPlan).askImage, sandbox},
		{"packages", "packages", (*partialPlan).askPackages, sandbox},
		{"tools", "tools", (*partialPlan).askTools, sandbox},
		{"memory", "memory", (*partialPlan).askMemory, sandbox},
		{"cpus", "cpus", customOption(Question{Prompt: "How many processors may it use?",
			Hint: "Such as 1.5, or none for no limit.", Default: option.None}), sandbox},
		{"mount", "mount", (*partialPlan).askMount, sandbox},
		{"gpu", "gpu", customOption(Question{Kind: AskOne, Prompt: "Should it have a GPU?", Default: "off",
			Choices: []Choice{
				{"off", "No", ""},
				{"auto", "If there is one", ""},
				{"all", "Yes, all of them", "fails if none works"},
			}}), sandbox},
		{"channels", "channels", (*partialPlan).askChannels, (*partialPlan).checkTokens},
	}
	for _, service := range services.All() {
		for _, token := range service.Credentials {
			all = append(all, topic{token.Name, service.Name, askToken(service, token), (*partialPlan).checkTokens})
		}
	}
	return append(all, topic{"autostart", "autostart", (*partialPlan).askAutostart, nil},
		topic{"review", "", (*partialPlan).askReview, nil})
}

// tokenTopics returns the ids of the topics that ask for a chat service's token.
func tokenTopics() (ids []string) {
	for _, service := range services.All() {
		ids = append(ids, service.CredentialNames()...)
	}
	return ids
}

// topicOf returns a question's topic, or an empty topic if it has none, as with the name.
func topicOf(id string) topic {
	all := append(topics(), topic{id: id})
	return all[slices.IndexFunc(all, func(t topic) bool { return t.id == id })]
}

// askFallback is asked only from the menu, to keep a first onboarding short.
func (d *partialPlan) askFallback(context.Context) *Question {
	if !d.iv.changing {
		return nil
	}
	return &Question{Prompt: "Which model should answer during an outage?",
		Hint: "Such as provider=openai,model=gpt-5, with ,endpoint=URL or ,api-key-env=VAR if it needs them."}
}

func (d *partialPlan) askAgent(context.Context) *Question {
	q := &Question{Kind: AskOne, Prompt: "Which agent?", Default: agent.Default}
	for _, a := range agent.All() {
		title, note, _ := strings.Cut(a.Title, ": ")
		q.Choices = append(q.Choices, Choice{a.Name, title, note})
	}
	return q
}

func (d *partialPlan) askOptions(context.Context) *Question {
	return &Question{Kind: AskOne, Prompt: "How should the sandbox be set up?", Default: "defaults", Choices: []Choice{
		{"defaults", "With the defaults", "sees no folder of yours, and may use half the memory"},
		{option.Customise, "Let me choose", "runtime, image, memory, processors, a folder, GPU"}}}
}

// customOption returns a question that is asked only if the user declined the defaults, or chose it from the menu.
func customOption(q Question) func(*partialPlan, context.Context) *Question {
	return func(d *partialPlan, _ context.Context) *Question {
		if d.AnswerTo("options") != option.Customise && !d.iv.changing {
			return nil
		}
		return &q
	}
}

func (d *partialPlan) askRuntime(ctx context.Context) *Question {
	var titles []string
	var choices []Choice
	for _, kind := range d.iv.Store.Runtimes {
		label := kind.Title
		if kind.AlsoFor != "" {
			label += " or " + kind.AlsoFor
		}
		choices = append(choices, Choice{kind.Name, label, kind.Summary})
		if !kind.OnCluster() {
			titles = append(titles, kind.Title)
		}
	}

	auto := Choice{"auto", "Automatic", strings.Join(titles, " where it works, else ")}
	q := Question{Kind: AskOne, Prompt: "What should the sandbox run on?", Default: auto.Value}
	q.Choices = append([]Choice{auto}, choices...)
	return customOption(q)(d, ctx)
}

func (d *partialPlan) askImage(ctx context.Context) *Question {
	if on, _ := d.Options.Last("runtime"); !d.iv.Store.Runtimes.Named(on).TakesImages && !d.iv.changing {
		return nil
	}
	q := Question{Prompt: "Which image?", Hint: "Any image that has a shell will do.", Default: runtime.DefaultImage}
	if a, err := agent.Of(d.Plan.Inputs, d.Plan.Settings); err == nil && a.Image != "" {
		q.Hint, q.Default = "The default has all that "+a.Name+" needs.", a.Image
		if a.Node != "" {
			q.Hint += " Any other image must have " +
				prose.List(append([]string{"Node " + a.Node + " or later"}, a.Needs...)) + "."
		}
	}
	return customOption(q)(d, ctx)
}

func (d *partialPlan) askMemory(ctx context.Context) *Question {
	q := Question{Prompt: "How much memory may it use?", Default: fingerprint.DefaultLimit,
		Hint: "Such as 2g, or none for no limit. The default is half the machine's."}
	if d.kind().OnCluster() {
		q.Hint = "Such as 2g, or none for no limit. The default reserves little, so that many fit a node."
	}
	return customOption(q)(d, ctx)
}

func (d *partialPlan) askMount(ctx context.Context) *Question {
	if d.kind().OnCluster() {
		return nil
	}
	return customOption(Question{Prompt: "Should it see a folder of yours?", Default: option.None,
		Hint: "Such as ~/app:/workspace/app. Add :rw to let it write there, though not in .git."})(d, ctx)
}

func (d *partialPlan) askChannels(context.Context) *Question {
	q := &Question{Kind: AskMany, Prompt: "Should it answer in a chat?",
		Hint: "Choose any, or none. They can be added later."}
	for _, s := range services.All() {
		note := ""
		if d.iv.Store.Getenv(s.Credentials[0].Name) != "" {
			note = "would use " + s.Credentials[0].Name
		}
		q.Choices = append(q.Choices, Choice{s.Name, s.Title, note})
	}
	return q
}

func askToken(service messaging.Descriptor, token messaging.Variable) func(*partialPlan, context.Context) *Question {
	return func(d *partialPlan, _ context.Context) *Question {
		known := d.iv.Store.Getenv(token.Name) != "" || d.iv.Row.Channels.Find(service.Name).Name != ""
		if d.Plan.Channels.Find(service.Name).Name == "" || known && !slices.Contains(d.iv.reopened, token.Name) {
			return nil
		}
		return &Question{Kind: AskSecret, Prompt: "Paste the " + service.Title + " token (" + token.Name + ").",
			Hint: "It is " + token.Form + "."}
	}
}

// askAutostart is asked only for a sandbox with a chat bot, which must stay up to be useful,
// and only if this machine can run the service and has not enabled it yet.
func (d *partialPlan) askAutostart(ctx context.Context) *Question {
	service := keepalive.ServiceFor(d.iv.Store)
	if len(d.Plan.Channels) == 0 || !service.Available(ctx) || service.State(ctx).Enabled {
		return nil
	}
	return &Question{Kind: AskOne, Prompt: "Should it come back by itself after a reboot?", Default: option.Yes,
		Hint: "This installs one user service for all your sandboxes. `berth autostart disable` removes it.",
		Choices: []Choice{{option.Yes, "Yes", "and after the sandbox itself dies"},
			{"no", "No", "`berth start` brings it back"}}}
}

func (d *partialPlan) askReview(ctx context.Context) *Question {
	if refused := d.checkSandbox(ctx, "review"); refused != nil {
		d.iv.problems["review"] = refused.problem
	}
	if d.iv.changing {
		return d.reviewChanges()
	}

	q := &Question{Kind: AskOne, Prompt: "Make this sandbox?", Hint: "Nothing has been made yet.", Default: "create",
		Choices: []Choice{{"create", "Make it", ""}, {option.Later, "Not now", "the answers are kept"}},
		Table:   [][]string{{"name", d.iv.Row.Name}}}
	options := option.Of(d.Plan, d.iv.Store.Home.ReadSecret)
	for _, flag := range option.All() {
		label, value := flag.Name, strings.Join(options[flag.Name], ", ")
		if slices.Contains(option.KeyFlagNames(), label) && value != "" {
			label, value = "key", cmp.Or(map[string]string{option.TypedKey: "entered"}[value], "from "+value)
		}
		if value != "" {
			q.Table = append(q.Table, []string{label, value})
		}
	}
	if d.AnswerTo("autostart") == option.Yes {
		q.Table = append(q.Table, []string{"autostart", option.Yes})
	}
	return q
}
