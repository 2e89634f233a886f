package onboard

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"berth/journal/home"
	"berth/onboard/inference"
	"berth/onboard/messaging/services"
	"berth/onboard/session"
	"berth/runtime"
)

// A draft is the plan as far as the answers go, made by the run's own planner.
type draft struct {
	*planner
	iv      *Interview
	answers []session.Answer
}

// pending is an answer that is being checked, and so is not in the journal.
type pending struct {
	answer session.Answer
	secret home.Secret
}

func (iv *Interview) draft(ctx context.Context, unchecked ...pending) (*draft, error) {
	r := &run{Berth: iv.Berth, stored: iv.stored, request: iv.request, machine: newMachine(session.New), keyring: newKeyring(iv.Home, iv.stored)}
	d := &draft{iv: iv, answers: iv.answers()}
	for _, p := range unchecked {
		p.answer.Secret = r.keyring.add(p.secret)
		d.answers = append(d.answers, p.answer)
	}
	// One whose secret never reached the disk was not given.
	d.answers = slices.DeleteFunc(d.answers, func(a session.Answer) bool {
		_, err := r.keyring.read(a.Secret)
		return err != nil
	})
	var err error
	if d.planner, err = r.newPlanner(ctx, d.answers); err != nil {
		return d, err
	}
	parts := []func(context.Context) error{d.settings, d.inputs, d.network, d.route, d.channels}
	if d.keyIsChosen() {
		parts = append(parts, d.key)
	}
	for _, part := range parts {
		if err := part(ctx); err != nil {
			return d, err
		}
	}
	return d, nil
}

// keyIsChosen keeps a key that merely lies in the environment from being used.
func (d *draft) keyIsChosen() bool {
	return d.options.names(keyFlagNames()...) || d.given("provider") == "" && !slices.Contains(d.iv.redo, "key")
}

func (d *draft) given(question string) string {
	if i := slices.IndexFunc(d.answers, func(a session.Answer) bool { return a.Question == question }); i >= 0 {
		return d.answers[i].Value
	}
	return ""
}

// answered reports whether an answer, a flag or the config file has settled a question.
func (d *draft) answered(question string) bool {
	if slices.ContainsFunc(d.answers, func(a session.Answer) bool { return a.Question == question }) {
		return true
	}
	return d.options.names(topicOf(question).flags...) && !slices.Contains(d.iv.redo, question)
}

// suffices reports whether the request needs no question at all.
func (d *draft) suffices() bool { return len(d.missing) == 0 && d.plan.Settings.Route.Model != "" }

func (d *draft) provider() inference.Provider {
	provider, _ := inference.LookUp(d.plan.Settings.Route.Provider)
	return provider
}

// The answers that are no option's value.
const (
	paste     = "paste"
	customise = "choose"
	later     = "later"
)

// typedKey is the variable that a typed key passes for. It is not the provider's
// own, whose value a resume would otherwise take in its place.
const typedKey = "BERTH_API_KEY"

// layerOf returns the options and variables that answers amount to.
func (r *run) layerOf(answers []session.Answer) layer {
	l := layer{options: Options{}, variables: map[string]string{}}
	for _, a := range answers {
		maps.Copy(l.options, a.Flags)
		for _, flag := range topicOf(a.Question).flags { // asked again, in place of a flag that failed
			delete(l.options, flag)
		}
		secret, err := r.keyring.read(a.Secret)
		switch flags := topicOf(a.Question).flags; {
		case err != nil || a.Value == paste:
		case a.Question == "key":
			l.options["api-key-env"], l.variables[typedKey] = []string{typedKey}, secret.Reveal()
		case a.Secret != "":
			l.variables[a.Question] = secret.Reveal()
		case len(flags) > 0 && a.Value != "" && (a.Value != none || a.Question == "key-source"):
			l.options[flags[0]] = []string{a.Value}
		}
	}
	l.options, _ = l.options.settled()
	return l
}

func describeAnswer(a session.Answer) string {
	switch {
	case a.Secret != "":
		return "entered"
	case a.Value == "":
		return none
	}
	return a.Value
}

// lookPatience bounds a request that costs nothing and that a person is waiting on.
const lookPatience = 10 * time.Second

func (d *draft) models(ctx context.Context) ([]string, error) {
	client, err := d.run.model()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	return client.Models(ctx)
}

// checkRoute goes as far as the answers allow, and blames the question that the fault belongs to.
func (d *draft) checkRoute(ctx context.Context, current string) *refusal {
	route := d.plan.Settings.Route
	if route.Server().File != "" || d.given(current) == paste {
		return nil
	}
	client, err := d.run.model()
	if err == nil && route.Model == "" {
		// Not every server lists its models, so only the completion can tell a wrong URL.
		if _, err = d.models(ctx); errors.Is(err, inference.WrongURL) || errors.Is(err, inference.Rejected) {
			err = nil
		}
	} else if err == nil {
		err = d.patiently(ctx, "the model", func(ctx context.Context) error {
			_, err := client.Probe(ctx)
			return err
		})
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, inference.KeyRefused) && client.Key.IsZero():
		return &refusal{question: "key"} // nobody's mistake
	case errors.Is(err, inference.KeyRefused):
		if current == "key-source" {
			d.iv.problems["key"] = problemOf(err)
			return &refusal{current, problemOf(err)}
		}
		return &refusal{"key", problemOf(err)}
	case is(inference.UnknownModel, inference.Rejected)(err):
		return &refusal{"model", problemOf(err)}
	case is(inference.WrongURL, inference.TLSFailed)(err) && d.given("endpoint") != "":
		return &refusal{"endpoint", problemOf(err)}
	}
	return &refusal{current, problemOf(err)}
}

// checkSandbox asks the runtime, so that a limit that it cannot enforce is refused where it is typed.
func (d *draft) checkSandbox(ctx context.Context, current string) *refusal {
	err := d.placeAndImage(ctx)
	if err == nil {
		err = d.checkRuntime(ctx, d.plan.Place)
	}
	if err == nil {
		return nil
	}
	problem := problemOf(err)
	if e, ok := errors.AsType[*runtime.Error](err); ok && e.Fix != "" {
		problem += " To mend it, " + e.Fix + "."
	}
	return &refusal{current, problem}
}

// checkTokens asks each service whose tokens are all there.
func (d *draft) checkTokens(ctx context.Context, current string) *refusal {
	for _, channel := range d.plan.Channels {
		service, _ := services.LookUp(channel.Name)
		mine := current == service.Token.Name || current == service.AppToken.Name
		if channel.Token == "" || service.AppToken.Name != "" && channel.AppToken == "" || !mine && current != "channels" {
			continue
		}
		account, err := services.Open(channel, d.plan.Settings.Network, d.keyring.read)
		if err == nil {
			if _, err = account.Service.Identify(ctx); err != nil {
				err = account.Explain(err)
			}
		}
		if err != nil && mine {
			return &refusal{current, problemOf(err)}
		} else if err != nil {
			return &refusal{service.Token.Name, problemOf(err)}
		}
	}
	return nil
}

// A layer is one source of settings: the answers, the config file or the flags.
type layer struct {
	options   Options
	variables map[string]string
}

func keyFlagNames() []string { return []string{"api-key-env", "api-key-file", "api-key-command"} }

// over returns l laid over under. What only makes sense beside something that l replaces goes with it.
func (l layer) over(under layer) layer {
	merged := layer{maps.Clone(under.options), maps.Clone(under.variables)}
	drop := func(when bool, flags ...string) {
		maps.DeleteFunc(merged.options, func(flag string, _ []string) bool { return when && slices.Contains(flags, flag) })
	}
	differs := func(flag string) bool {
		return l.options.names(flag) && under.options.names(flag) && !slices.Equal(l.options[flag], under.options[flag])
	}
	drop(differs("provider"), "endpoint", "model")
	drop(differs("provider") || l.options.names(keyFlagNames()...), keyFlagNames()...)
	drop(differs("endpoint") && under.variables[typedKey] != "", keyFlagNames()...)
	drop(l.options.names("image"), "from", "context", "build-arg")
	drop(l.options.names("from"), "image")
	maps.Copy(merged.options, l.options)
	maps.Copy(merged.variables, l.variables)
	return merged
}
