package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"berth/journal/home"
	"berth/journal/mask"
	"berth/onboard/fault"
	"berth/onboard/option"
)

// The limits on --secret. They keep a sandbox's variables within the one message that carries them in.
const (
	maxHanded     = 64
	maxHandedSize = 16 << 10 // of all values together
)

// readSecrets reads the variables that --secret names. At all other times the stored values stay.
func (p *Draft) readSecrets(context.Context) error {
	values, named := p.Options.List("secret")
	if !named {
		p.warnOfOtherSecrets()
		return p.keepSecretsApart()
	}
	names := option.SecretNames(values...)
	if len(names) > maxHanded {
		return refuse("secret", "it names more than the limit of %d variables", maxHanded)
	}
	var handed map[string]home.SecretID
	size := 0
	for i, name := range names {
		if handed[name] != "" {
			continue
		}
		id, err := p.readSecret(name)
		if err != nil && !option.IsSecretName(name, p.store.Getenv) { // it may be the secret itself
			name = fmt.Sprint("value ", i+1)
		}
		if err != nil {
			return refuse("secret", "%s %w", name, err)
		}
		secret, _ := p.Keyring.Read(id) // preflight reports one that is lost
		size += len(secret.Reveal())
		if size > maxHandedSize {
			return refuse("secret", "with %s the values are longer than the limit of %d KiB: mount a file instead",
				name, maxHandedSize>>10)
		}
		if handed == nil {
			handed = map[string]home.SecretID{}
		}
		handed[name] = id
	}
	p.Plan.Settings.Handed = handed
	return p.keepSecretsApart()
}

// readSecret returns the rest of a sentence about the name as its error.
func (p *Draft) readSecret(name string) (home.SecretID, error) {
	value, stored := p.store.Getenv(name), cmp.Or(p.base.Settings.Handed[name], p.sandbox.Row.Settings.Handed[name])
	unset := strings.TrimSpace(value) == ""

	switch {
	case strings.Contains(name, "="):
		return "", errors.New("is NAME=VALUE, which the shell's history and `ps` would show: " +
			"export the variable, and give only its name")
	case breaksSandbox(name):
		return "", errors.New("is a variable that the sandbox needs as it is: leave it out")
	case unset && stored != "":
		return stored, nil
	case !option.IsSecretName(name, p.store.Getenv):
		return "", errors.New("names no variable that is set, and may be the secret itself: " +
			"give a name such as GITHUB_TOKEN, with no $ before it")
	case unset:
		return "", errors.New("is empty or not set: export it first")
	case !utf8.ValidString(value):
		return "", errors.New("does not hold UTF-8 text: encode it, as with base64")
	}
	return p.Keyring.Add(home.NewSecret(value)), nil
}

// breaksSandbox is true of a variable whose value on the host is wrong inside.
func breaksSandbox(name string) bool {
	return regexp.MustCompile(`^((?i:(https?|all|no)_proxy)|PATH|HOME|USER|LOGNAME|SHELL|PWD|TMPDIR|` +
		`LD_PRELOAD|LD_LIBRARY_PATH|(OPENAI|ANTHROPIC)_BASE_URL|` +
		`GIT_CONFIG_SYSTEM|SSL_CERT_FILE|NODE_EXTRA_CA_CERTS|NODE_USE_ENV_PROXY)$`).MatchString(name)
}

// keepSecretsApart refuses an --env that clashes with a secret, or that would put one in the row.
func (p *Draft) keepSecretsApart() error {
	flag, env := "secret", p.Plan.Inputs.Env
	if p.Options.Has("env") {
		flag = "env"
	}
	for _, name := range slices.Sorted(maps.Keys(p.Plan.Settings.Handed)) {
		if _, both := env[name]; both {
			return refuse(flag, "%s is named by both --env and --secret: keep one of them "+
				"(`none` empties a list)", name)
		}
		secret, _ := p.Keyring.Read(p.Plan.Settings.Handed[name])
		value := mask.Keys(secret.Reveal()) // a shorter one may be in another value by chance
		for _, other := range slices.Sorted(maps.Keys(env)) {
			if value.Holds(env[other]) {
				return refuse(flag, "--env %s holds the value of %s, and --env is recorded as plain text: "+
					"name it with --secret too", other, name)
			}
		}
	}
	return nil
}

func (p *Draft) warnOfOtherSecrets() {
	if p.Request.StartOnly {
		return
	}
	handed := p.Plan.Settings.Handed
	for _, name := range slices.Sorted(maps.Keys(handed)) {
		stored, err := p.Keyring.Read(handed[name])
		if now := p.store.Getenv(name); err == nil && now != "" && now != stored.Reveal() {
			p.warnf("%s differs from the stored secret, which stays in use; `%s` would take the new one",
				name, fault.Quote(option.SecretFlags(handed)...))
		}
	}
}
