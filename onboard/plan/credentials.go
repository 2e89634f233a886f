package plan

import (
	"context"
	"maps"
	"slices"

	"berth/journal/mask"
	"berth/onboard/credential"
	"berth/onboard/fault"
	"berth/onboard/gateway/masking"
	"berth/onboard/option"
	"berth/registry"
)

// credentials settles which credentials there are, and reads those that the request names from their variables.
// Files and commands are left to readCredentialSources. At all other times the stored values stay.
func (p *Draft) credentials(context.Context) error {
	all, sources, err := p.listCredentials()
	if err != nil {
		return err
	}
	if p.Options.Has("credential") {
		p.unread = all.Variables()
	}

	for i := range all {
		c := &all[i]
		if breaksSandbox(c.Variable) {
			return refuse("credential", "%s is a variable that the sandbox needs as it is: leave it out", c.Variable)
		}
		p.carryCredential(c)
		if source, named := sources[c.Variable]; named {
			c.Source = source
			p.unread = append(p.unread, c.Variable)
		}
		if c.Source == (registry.KeySource{}) {
			if err := p.readCredentialVariable(c); err != nil {
				return err
			}
		}
	}

	p.Plan.Settings.Credentials = all
	return p.takeOverSecrets()
}

// listCredentials returns the credentials that the sandbox is to have, and the sources that the request names.
func (p *Draft) listCredentials() (registry.CredentialList, map[string]registry.KeySource, error) {
	values, named := p.Options.List("credential")
	if !named {
		return p.withSourcesNamed(slices.Clone(p.Plan.Settings.Credentials))
	}

	all, err := option.ParseCredentials(p.store.Getenv, values...)
	if err != nil {
		return nil, nil, &fault.InputError{Flag: "credential", Err: err}
	}
	return p.withSourcesNamed(all)
}

// carryCredential gives a credential its stored value and source, unless it has gained a host: a stored token is never
// sent to a host that it was not given for.
func (p *Draft) carryCredential(c *registry.Credential) {
	for _, settings := range []registry.Settings{p.base.Settings, p.sandbox.Row.Settings} {
		if old := settings.Credentials.Find(c.Variable); credential.HasHosts(old, c.Hosts) {
			c.Value, c.Source = old.Value, old.Source
			break
		}
	}

	// Each of the flags for sources replaces its list, and a config file replaces both.
	if p.Request.Config != "" || p.Options.Has(sourceFlag(c.Source)) {
		c.Source = registry.KeySource{}
	}
}

// takeOverSecrets moves a variable from --secret to --credential, and refuses one that has two meanings.
func (p *Draft) takeOverSecrets() error {
	settings := &p.Plan.Settings
	for _, name := range settings.Credentials.Variables() {
		if _, both := p.Plan.Inputs.Env[name]; both {
			return refuse(p.blame("env"), "%s is named by both --env and --credential: keep one of them "+
				"(`none` empties a list)", name)
		}
		if settings.Handed[name] == "" {
			continue
		}
		if p.Options.Has("secret") {
			return refuse("secret", "%s is named by both --secret and --credential: keep one of them "+
				"(`none` empties a list)", name)
		}

		settings.Handed = maps.Clone(settings.Handed)
		if delete(settings.Handed, name); len(settings.Handed) == 0 {
			settings.Handed = nil
		}
	}
	return nil
}

// blame returns the flag if the request names it, and otherwise --credential.
func (p *Draft) blame(flag string) string {
	if p.Options.Has(flag) {
		return flag
	}
	return "credential"
}

// checkCredentials refuses a value that is also a key or a --secret, and warns of what makes a credential less useful.
func (p *Draft) checkCredentials(context.Context) error {
	settings := p.Plan.Settings
	keys := masking.Keys(registry.Settings{Route: settings.Route, Fallbacks: settings.Fallbacks}, p.Plan.Channels,
		p.Keyring.Read)

	for _, c := range settings.Credentials {
		value, _ := p.Keyring.Read(c.Value) // preflight reports one that is lost
		if keys.Holds(value.Reveal()) {
			return refuse("credential", "%s holds the model's key or a bot's token, which only Berth itself may use: "+
				"leave it out", c.Variable)
		}

		if name := p.secretHolding(settings, value.Reveal()); name != "" {
			return refuse(p.blame("secret"), "--secret %s holds the value of %s, which stays on the host: "+
				"name %[1]s with --credential too, or leave it out of --secret", name, c.Variable)
		}
		if name := p.secretHolding(p.sandbox.Row.Settings, value.Reveal()); name != "" {
			p.warnf("the agent could read %s while it was a --secret, and programs that are running still have it: "+
				"replace the token, and run `%s`", name, p.rereadCommand())
		}
	}

	p.warnOfMissingRules()
	return nil
}

// secretHolding returns the --secret that has a value in it, or "".
func (p *Draft) secretHolding(settings registry.Settings, value string) string {
	for _, name := range slices.Sorted(maps.Keys(settings.Handed)) {
		if secret, _ := p.Keyring.Read(settings.Handed[name]); mask.Keys(value).Holds(secret.Reveal()) {
			return name
		}
	}
	return ""
}

// rereadCommand returns the command that reads every credential again.
func (p *Draft) rereadCommand() string {
	return fault.Quote(slices.Concat(fault.Command("onboard", p.sandbox.Row.Name),
		option.CredentialFlags(p.Plan.Settings.Credentials))...)
}

func (p *Draft) warnOfMissingRules() {
	if len(p.Plan.Settings.Credentials) == 0 || len(p.unread) == 0 && !p.Options.Has("allow") {
		return
	}

	name := p.sandbox.Row.Name
	allow, _ := p.store.RulesInForce(name, p.Plan.Settings.Allow) // the doctor reports damage
	for _, c := range p.Plan.Settings.Credentials {
		if rules := credential.MissingRules(c, allow); len(rules) > 0 {
			p.warnf("no rule lets the sandbox reach the host of %s; `%s` allows it", c.Variable,
				fault.Quote(append(fault.Command("policy", "allow", name), rules...)...))
		}
	}
}
