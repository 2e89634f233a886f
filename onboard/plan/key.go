package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"berth/journal/home"
	"berth/onboard/fault"
	"berth/onboard/inference"
	"berth/onboard/internal/textfile"
	"berth/onboard/option"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime/link"
)

// The limits on reading a key. A command may wait for a person to unlock a vault.
const (
	maxKeyFile        = 16 << 10
	keyCommandTimeout = 2 * time.Minute
)

// key reads the route's key when the request names it or its provider, or while
// it has not passed a probe. At all other times the stored one stays.
func (p *Draft) key(ctx context.Context) error {
	route, old := &p.Plan.Settings.Route, p.base.Settings.Route
	provider, err := inference.LookUp(route.Provider)
	if err != nil || p.Request.StartOnly {
		return nil //nolint:nilerr // route has dealt with a provider that is missing
	}

	newOrigin := inference.Origin(route.Endpoint) != inference.Origin(old.Endpoint)
	if newOrigin {
		route.Key, route.KeySource = "", registry.KeySource{}
		current := p.sandbox.Row.Settings.Route
		if inference.Origin(route.Endpoint) == inference.Origin(current.Endpoint) {
			route.Key, route.KeySource = current.Key, current.KeySource
		}
	}
	flag, err := p.keySource()
	if err != nil {
		return err
	}

	namesProvider := p.Options.Has("provider")
	// Choosing a provider in the wizard does not choose the key that lies in the environment.
	if flag == "" && len(provider.KeyVariables) > 0 && p.AnswerTo("provider") != "" &&
		!p.Request.Options.Has("provider") {
		p.Missing = append(p.Missing, "a key: name --api-key-env, --api-key-file or --api-key-command")
		return nil
	}
	if flag == "" && namesProvider && route.KeySource == (registry.KeySource{}) && len(provider.KeyVariables) > 0 {
		route.KeySource.Env = provider.KeyVariables[0]
		for _, variable := range provider.KeyVariables {
			if p.store.Getenv(route.KeySource.Env) == "" && p.store.Getenv(variable) != "" {
				route.KeySource.Env = variable
			}
		}
	}

	source := route.KeySource
	switch {
	case source == (registry.KeySource{}):
		route.Key = ""
		if flag == "" && len(provider.KeyVariables) > 0 && newOrigin {
			p.Missing = append(p.Missing, "--api-key-env, --api-key-file or --api-key-command, "+
				"since Berth never sends the stored key to another endpoint")
		}
		return nil
	case flag == "" && !namesProvider && (route.Key == p.sandbox.Row.Settings.Route.Key || Proved(p.base)):
		p.warnOfAnotherKey()
		return nil
	case source.Command != "" && len(p.Missing) > 0:
		// The command may prompt, which is pointless in a run that is about to be refused.
		return nil
	case flag == "" && route.Key != "" && source.File != "" && !state.ReadableAgain(source.File):
		return nil
	}

	key, err := p.readKey(ctx, provider, source)
	switch {
	case err == nil:
		route.Key = p.Keyring.Add(key)
	case errors.Is(err, errKeyUnset) && route.Key != "" &&
		(flag == "" || source == old.KeySource && !p.Request.Options.Has(flag)):
		// The stored key stays, since this command line did not ask for a new one.
	case errors.Is(err, errKeyUnset):
		p.Missing = append(p.Missing,
			fmt.Sprintf("a key: set %s, or name --api-key-env, --api-key-file or --api-key-command", source.Env))
	case errors.Is(err, home.ErrSecretLost):
		return err
	default:
		return &fault.InputError{Flag: cmp.Or(flag, option.KeyFlag(source)), Err: err}
	}
	return nil
}

// keySource puts a named source into the route, and returns its flag.
func (p *Draft) keySource() (named string, err error) {
	route := &p.Plan.Settings.Route
	for _, flag := range option.KeyFlagNames() {
		value, ok := p.Options.Last(flag)
		switch {
		case !ok:
			continue
		case flag == "api-key-file" && named == "api-key-env" && value != option.None && route.KeySource.Env != "":
			route.KeySource.File = value // the variable is an entry of this file
		case named != "":
			return "", refuse(flag, "it cannot be used with --%s", named)
		case value == option.None:
			route.KeySource = registry.KeySource{}
		case flag == "api-key-file":
			route.KeySource = registry.KeySource{File: value}
		case flag == "api-key-command":
			route.KeySource = registry.KeySource{Command: p.Keyring.Add(home.NewSecret(value))}
		default:
			if value = strings.TrimPrefix(value, "$"); !option.LooksLikeVariable(value, p.store.Getenv) {
				return "", refuse(flag, "it takes a variable's name, such as OPENAI_API_KEY, "+
					"and this looks like the key itself")
			}
			route.KeySource = registry.KeySource{Env: value}
		}
		named = flag
	}
	return named, nil
}

var errKeyUnset = errors.New("the key's variable is not set")

// readSource returns the text of a key's file, command or variable, and says which it was.
func (p *Draft) readSource(ctx context.Context, source registry.KeySource) (text, where string, err error) {
	switch {
	case source.File != "" && option.LooksLikeKey(source.File):
		err = fmt.Errorf("there is no such file, and its name looks like the key itself: %w", os.ErrNotExist)
	case source.File != "":
		where = source.File
		text, err = textfile.Read(ctx, source.File, maxKeyFile)
	case source.Command != "":
		where = "the command's output"
		if text, err = p.runKeyCommand(ctx, source.Command); err == nil {
			text, err = textfile.Decode(where, []byte(text))
		}
	default:
		text, where = p.store.Getenv(source.Env), source.Env
		if text == "" {
			err = errKeyUnset
		}
	}
	return text, where, err
}

func (p *Draft) readKey(
	ctx context.Context, provider inference.Provider, source registry.KeySource,
) (home.Secret, error) {
	text, where, err := p.readSource(ctx, source)
	if err != nil {
		return home.Secret{}, err
	}

	key, err := inference.CleanKey(text)
	if source.File != "" || source.Command != "" {
		key, err = provider.KeyIn(text, source.Env)
	}
	if err != nil {
		return key, fmt.Errorf("the key in %s cannot be used: %w", where, err)
	}
	return key, nil
}

// runKeyCommand leaves stderr to the command, which may prompt there, and quotes none of its output.
func (p *Draft) runKeyCommand(ctx context.Context, id home.SecretID) (string, error) {
	line, err := p.Keyring.Read(id)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, keyCommandTimeout)
	defer cancel()
	output := keyOutput{&link.Capture{Limit: maxKeyFile}, cancel}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line.Reveal())
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, os.Stderr, time.Second

	err = cmd.Run()
	switch {
	case output.Dropped() > 0:
		return "", fmt.Errorf("the command's output is longer than the limit of %d KiB", maxKeyFile>>10)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", fmt.Errorf("the command failed: %w", cmp.Or(ctx.Err(), err))
	}
	return output.String(), nil
}

// keyOutput ends a command that prints more than is kept, and so may never stop.
type keyOutput struct {
	*link.Capture
	end func()
}

func (o keyOutput) Write(p []byte) (int, error) {
	_, _ = o.Capture.Write(p)
	if o.Dropped() > 0 {
		o.end()
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

// ChangedKeyVariable returns the variable that the model's key was read from, if it holds another key today.
func (p *Draft) ChangedKeyVariable() string {
	route := p.Plan.Settings.Route
	if route.KeySource.Env == "" || route.KeySource.File != "" {
		return ""
	}

	now, err := inference.CleanKey(p.store.Getenv(route.KeySource.Env))
	if stored, _ := p.Keyring.Read(route.Key); err != nil || now.Reveal() == stored.Reveal() {
		return ""
	}
	return route.KeySource.Env
}

func (p *Draft) warnOfAnotherKey() {
	if variable := p.ChangedKeyVariable(); variable != "" {
		p.warnf("%s differs from the stored key, which stays in use; `--api-key-env %[1]s` would take the new one",
			variable)
	}
}
