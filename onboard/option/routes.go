package option

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"berth/onboard/inference"
	"berth/onboard/internal/session"
	"berth/onboard/internal/typo"
	"berth/registry"
)

// A Fallback is one value of --fallback, as it was typed.
type Fallback struct{ Provider, Model, Endpoint, KeyVariable string }

func (f *Fallback) members() (names []string, values []*string) {
	return []string{"provider", "model", "endpoint", "api-key-env"},
		[]*string{&f.Provider, &f.Model, &f.Endpoint, &f.KeyVariable}
}

// ParseFallback reads NAME=VALUE pairs with commas between them. Its errors quote no value, since one may be a key.
func ParseFallback(text string) (f Fallback, err error) {
	names, values := f.members()
	for pair := range strings.SplitSeq(strings.Trim(text, ", \t\r\n"), ",") {
		name, value, assigns := strings.Cut(pair, "=")
		name = strings.ReplaceAll(strings.ToLower(strings.Trim(name, "- \t\r\n")), "_", "-")
		value = strings.TrimFunc(value, isPadding)
		if name == "api-key-env" {
			value = strings.TrimLeftFunc(value, func(r rune) bool { return r == '$' || isPadding(r) })
		}

		at := slices.Index(names, name)
		switch near := typo.Near(name, names); {
		case !assigns:
			return f, errors.New("write it as provider=NAME,model=NAME, and add ,endpoint=URL or ,api-key-env=VAR")
		case at < 0 && len(near) > 0:
			return f, fmt.Errorf("it has an unknown part: did you mean %s=?", near[0])
		case at < 0:
			return f, errors.New("its parts can only be provider=, model=, endpoint= and api-key-env=")
		case value == "":
			return f, fmt.Errorf("its %s= is empty", name)
		case *values[at] != "":
			return f, fmt.Errorf("it has %s= twice: repeat the flag for each fallback", name)
		}
		*values[at] = value
	}
	return f, nil
}

func isPadding(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' }

func (f Fallback) String() string {
	var pairs []string
	names, values := f.members()
	for i, name := range names {
		if *values[i] != "" {
			pairs = append(pairs, name+"="+*values[i])
		}
	}
	return strings.Join(pairs, ",")
}

// fallbackOf returns what would make a stored fallback again, beside that first route.
func fallbackOf(route, first registry.Route) Fallback {
	provider, _ := inference.LookUp(route.Provider)
	f := Fallback{Provider: route.Provider, Model: route.Model, KeyVariable: route.KeySource.Env}
	if route.Endpoint != provider.Endpoint {
		f.Endpoint = route.Endpoint
	}
	wouldGetKey := len(provider.KeyVariables) > 0 || first.Key != "" && inference.SameOrigin(route, first)
	if route.Key == "" && wouldGetKey {
		f.KeyVariable = None
	}
	return f
}

// Fallbacks returns the values of --fallback that would make the settings again.
func Fallbacks(settings registry.Settings) (all []Fallback) {
	for _, route := range settings.Fallbacks {
		all = append(all, fallbackOf(route, settings.Route))
	}
	return all
}

// FallbackFlags returns the flags that give a sandbox these fallbacks and no others.
func FallbackFlags(all []Fallback) (words []string) {
	if len(all) == 0 {
		return []string{"--fallback", None}
	}
	for _, f := range all {
		words = append(words, "--fallback", f.String())
	}
	return words
}

func fallbackField() field {
	f := plannedList(func(p session.Plan) []string { return formatEach(Fallbacks(p.Settings)) })
	f.hiddenName = "key"
	f.hidden = func(p session.Plan, value string) string {
		at := slices.Index(formatEach(Fallbacks(p.Settings)), value)
		if at < 0 {
			return ""
		}
		return string(p.Settings.Fallbacks[at].Key)
	}
	return f
}

// fallbackMaySpill reports whether a value has a key in it, or is too unclear to tell.
func fallbackMaySpill(value string) bool {
	f, err := ParseFallback(value)
	return value != None && (err != nil || IsProviderKey(f.Model) || f.Endpoint != "" && urlMaySpill(f.Endpoint) ||
		f.KeyVariable != "" && variableMaySpill(f.KeyVariable))
}

// HeaderVariable returns the variable that a header's value names, as in "$TOKEN", or "" for a plain value.
func HeaderVariable(value string) string {
	found := regexp.MustCompile(`^\$(?:([A-Z_][A-Z0-9_]*)|\{([A-Za-z_]\w*)\})$`).FindStringSubmatch(value)
	if found == nil {
		return ""
	}
	return found[1] + found[2]
}

// TypedHeader returns the variable that stands for the value of a header that was typed, as TypedKey does for a key.
func TypedHeader(name string) string {
	return "BERTH_HEADER_" + regexp.MustCompile(`\W`).ReplaceAllString(strings.ToUpper(name), "_")
}

// HeaderValues returns the values of --header for a route. They name variables, and never hold a header's value.
func HeaderValues(route registry.Route) (values []string) {
	for _, header := range route.Headers {
		values = append(values, header.Name+": $"+cmp.Or(header.Env, TypedHeader(header.Name)))
	}
	return values
}

func headerField() field {
	f := plannedList(func(p session.Plan) []string { return HeaderValues(p.Settings.Route) })
	f.hiddenName = "value"
	f.hidden = func(p session.Plan, value string) string {
		at := slices.Index(HeaderValues(p.Settings.Route), value)
		if at < 0 {
			return ""
		}
		return string(p.Settings.Route.Headers[at].Value)
	}
	return f
}

func headerMaySpill(text string) bool {
	_, value, _ := strings.Cut(text, ":")
	return text != None && HeaderVariable(strings.TrimSpace(value)) == ""
}

// fallbackFromPairs and headersFromPairs read a mapping of a config file.
func fallbackFromPairs(pairs [][2]string) []string {
	var texts []string
	for _, pair := range pairs {
		texts = append(texts, pair[0]+"="+pair[1])
	}
	return []string{strings.Join(texts, ",")}
}

func headersFromPairs(pairs [][2]string) (values []string) {
	for _, pair := range pairs {
		values = append(values, pair[0]+": "+pair[1])
	}
	return values
}

// outageOptions are what the first route sends besides its key, and the routes after it.
func outageOptions() []Option {
	return []Option{
		{
			Name: "header", Value: "'NAME: VALUE'", Repeatable: true,
			help:     "send this header to the model's endpoint; the value stays secret, and can be a $VARIABLE",
			field:    headerField(),
			syntax:   syntax{verbatim: true, fromPairs: headersFromPairs},
			maySpill: headerMaySpill,
		},
		{
			Name: "fallback", Value: "ROUTE", Repeatable: true, Questions: []string{"fallback"},
			help: "a model for when the one before is unavailable: " +
				"provider=P,model=M[,endpoint=URL][,api-key-env=VAR]",
			field:    fallbackField(),
			syntax:   syntax{fromPairs: fallbackFromPairs},
			maySpill: fallbackMaySpill,
		},
	}
}
