package remedy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"berth/onboard/fault"
	"berth/onboard/inference"
	"berth/onboard/option"
	"berth/registry"
)

func nameModel(s fault.Situation, err error) fault.Remedy {
	route := s.Plan.Settings.Route
	provider, _ := inference.LookUp(route.Provider)
	downloads := provider.Download != nil && route.Model != ""
	load := s.Resume("load a model into the server, or add --model with one that it has")
	if downloads {
		load = s.Resume("download it with `" + fault.Quote(append(provider.Download, route.Model)...) + "`")
	}

	e, _ := errors.AsType[*inference.Error](err)
	if len(e.Models) == 0 {
		return load
	}
	choose := s.Resume("choose a model, such as "+e.Models[0], "--model", e.Models[0])
	if downloads {
		choose.Or = &load
	}
	return choose
}

// keyFlags says where the model's key came from, and returns the flags that read it from there again.
func keyFlags(route registry.Route) (where string, flags []string) {
	source := route.KeySource
	switch {
	case source.File != "" && source.Env != "":
		return source.Env + " in " + source.File, []string{"--api-key-file", source.File, "--api-key-env", source.Env}
	case source.File != "":
		return source.File, []string{"--api-key-file", source.File}
	case source.Command != "":
		return "what its command prints", []string{"--provider", route.Provider}
	}
	variable := cmp.Or(route.KeySource.Env, "MODEL_API_KEY")
	return "the variable " + variable, []string{"--api-key-env", variable}
}

func newKey(s fault.Situation, _ error) fault.Remedy {
	where, flags := keyFlags(s.Plan.Settings.Route)
	return s.Resume("put a valid key in "+where, flags...)
}

func nameSecrets(s fault.Situation, _ error) fault.Remedy {
	where, flags := keyFlags(s.Plan.Settings.Route)
	if route := s.Plan.Settings.Route; route.KeySource.Command != "" { // The command was lost too, being a secret.
		where, flags = "the output of an --api-key-command that you add", nil
	} else if route.Key == "" {
		flags = nil
	}
	if network := s.Plan.Settings.Network; network.CA != "" {
		flags = append(flags, "--ca-file", cmp.Or(network.CAFile, option.None))
	}
	if network := s.Plan.Settings.Network; network.HTTPProxy+network.HTTPSProxy != "" {
		flags = append(flags, "--proxy", "env")
	}
	for _, header := range option.HeaderValues(s.Plan.Settings.Route) {
		_, variable, _ := strings.Cut(header, "$")
		where, flags = where+", a header's value in "+variable, append(flags, "--header", header)
	}
	if fallbacks := option.Fallbacks(s.Plan.Settings); len(fallbacks) > 0 {
		where, flags = where+", each fallback's key in its variable", append(flags, option.FallbackFlags(fallbacks)...)
	}
	if len(s.Plan.Channels) > 0 {
		where += ", and each channel's token in its variable"
	}
	if handed := s.Plan.Settings.Handed; len(handed) > 0 {
		where, flags = where+", and that each --secret's variable is set", append(flags, option.SecretFlags(handed)...)
	}
	if credentials := s.Plan.Settings.Credentials; len(credentials) > 0 {
		where += ", and each credential in its variable or file, or in a --credential-command that you add"
		flags = append(flags, option.CredentialFlags(credentials)...)
	}
	for _, path := range option.DotfileValues(s.Plan.Settings.Dotfiles) {
		flags = append(flags, "--dotfile", path)
	}
	if s.Plan.Settings.NPM != "" {
		flags = append(flags, "--agent", option.AgentValue(s.Plan))
	}
	return s.Resume("make sure that the key is in "+where, append(flags, option.ChannelFlags(s.Plan.Channels)...)...)
}

func trustEndpoint(s fault.Situation, err error) fault.Remedy {
	const refusedUs = "the server broke off the TLS handshake: " +
		"check the host name in --endpoint, and that it asks for no client certificate"
	return s.Resume(cmp.Or(networkAdvice(err, "--endpoint"), refusedUs))
}

func reachEndpoint(s fault.Situation, err error) fault.Remedy {
	// A server that answered may be quoting a failure of its own, further up.
	e, _ := errors.AsType[*inference.Error](err)
	answered := e != nil && e.Status != 0
	if !answered || e.Status == http.StatusProxyAuthRequired {
		if advice := networkAdvice(err, "--endpoint"); advice != "" {
			return s.Resume(advice)
		}
	}
	if answered {
		return s.Resume("wait a moment, or fix the problem that the server reports")
	}
	if route := s.Plan.Settings.Route; route.HostLocal() {
		origin := inference.Origin(route.Endpoint)
		return s.Resume(fmt.Sprintf("start %s at %s, or add --endpoint", route.Provider, origin))
	}
	return s.Resume("wait for the endpoint to come up; or add --endpoint, or --proxy if a proxy is in the way")
}

func waitLonger(s fault.Situation, _ error) fault.Remedy {
	had := s.Plan.Settings.ProbeTimeout.Or(option.DefaultProbeTimeout)
	return s.Resume("", "--probe-timeout", max(4*had, option.DefaultProbeTimeout).String())
}
