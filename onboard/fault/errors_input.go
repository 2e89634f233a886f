package fault

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"berth/onboard/inference"
	"berth/onboard/internal/typo"
	"berth/onboard/prose"
)

// A UsageError is a command line that makes no sense.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

// Explain implements Explainer.
func (UsageError) Explain(s Situation) Explanation {
	help := NewCommandLine(s.Failed.head[:min(1, len(s.Failed.head))]...).With("--help")
	return Explanation{"bad_usage", ExitBadInput, Remedy{Command: help.Words()}}
}

// An InputError is a flag's value that cannot be used.
type InputError struct {
	Flag string
	Err  error
	Fix  string // what to do, if there is more to say than to correct the flag
}

func (e *InputError) Error() string { return "--" + e.Flag + ": " + e.Err.Error() }

// Explain implements Explainer.
func (e *InputError) Explain(s Situation) Explanation {
	return Explanation{CodeBadInput, ExitBadInput, e.remedy(s)}
}

func (e *InputError) remedy(s Situation) Remedy {
	request, typed := s.Requested, s.Requested.Value(e.Flag)
	if handed, ok := errors.AsType[*HandedKeyError](e.Err); ok {
		first := "go on without " + prose.List(handed.Names) +
			", since the agent reaches the model and the chat without it"
		return s.Offer(first, request.Without("secret").With(handed.Flags...))
	}

	correct := cmp.Or(e.Fix, "correct --"+e.Flag+" as the message says")
	switch {
	case s.Standalone:
		return s.Offer(correct, request.Without(e.Flag))
	case e.Flag == "snapshot" && s.Plan.Seed != "":
		// The snapshot is recorded, so leaving the flag out changes nothing.
		remedy := s.Resume("add --snapshot with another snapshot")
		without := s.Resume("to go on without one", "--snapshot", "none")
		remedy.Or = &without
		return remedy
	case !request.Has(e.Flag):
		return s.Offer("correct what the message names, or add --"+e.Flag+" with another value", request)
	case e.Flag == "provider":
		if near := typo.Near(typed, inference.ProviderNames()); len(near) > 0 {
			return s.Offer("", request.With("--provider", near[0]))
		}
		return s.Offer("name one of "+strings.Join(inference.ProviderNames(), ", ")+" with --provider", request)
	case e.Flag == "endpoint" || e.Flag == "proxy": // A value that is not a URL may be a key in the wrong place.
		return s.Offer(correct, request.withholding(e.Flag))
	case e.Flag == "channel":
		correct = "correct --channel, or the variable that the message names"
	case isFile(typed):
		correct = "edit " + typed + ", or " + correct
	}
	return s.Offer(correct, request.Without(e.Flag))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && filepath.IsAbs(path)
}

// BadValue is an InputError that shows the value, for flags that hold no secret.
func BadValue(flag, value string, err error) error {
	return &InputError{Flag: flag, Err: fmt.Errorf("%.100q: %w", value, err)}
}

// A MissingError lists every answer that a run needs and was not given.
type MissingError struct{ Needs []string }

func (e *MissingError) Error() string { return "it needs " + strings.Join(e.Needs, "; and ") }

// Explain implements Explainer.
func (*MissingError) Explain(s Situation) Explanation {
	return Explanation{"missing_input", ExitBadInput, giveAnswers(s, s.Requested)}
}

// giveAnswers fills in a name and a provider to try, but only where the request says nothing about them.
func giveAnswers(s Situation, request CommandLine) Remedy {
	request = request.WithName(cmp.Or(s.Name, "demo"))
	if !s.NamesModel && s.Plan.Settings.Route.Provider == "" {
		return s.Offer("add those flags, or try Berth with no model", request.With("--provider", "echo"))
	}
	return s.Offer("add the flags or set the variables that the message names", request)
}

// A ConfigError is a place in a config file that cannot be used.
type ConfigError struct {
	Path string
	Line int
	Err  error
}

func (e *ConfigError) Error() string {
	if e.Line == 0 && strings.HasPrefix(e.Err.Error(), e.Path) {
		return e.Err.Error()
	}
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.Path, e.Err)
	}
	return fmt.Sprintf("%s, line %d: %v", e.Path, e.Line, e.Err)
}

// Explain implements Explainer.
func (*ConfigError) Explain(s Situation) Explanation {
	return Explanation{"bad_config", ExitBadInput, s.Resume("correct the config file")}
}

// A ChoiceError says that a name has to be chosen.
type ChoiceError struct{ Names []string }

func (e *ChoiceError) Error() string {
	return fmt.Sprintf("name the sandbox to resume, one of %s", strings.Join(e.Names, ", "))
}

// Explain implements Explainer.
func (e *ChoiceError) Explain(s Situation) Explanation {
	first := "put the name that you mean in place of " + e.Names[0]
	return Explanation{"name_needed", ExitBadInput, s.Offer(first, s.Requested.WithName(e.Names[0]))}
}

// A HandedKeyError says that --secret names variables that hold the model's key or a bot's token.
type HandedKeyError struct {
	Names []string
	Flags []string // the --secret flags for the other variables
}

func (e *HandedKeyError) Error() string {
	return prose.List(e.Names) +
		" holds the model's key or a bot's token, which stays on the host, where the gateway uses it"
}

// A TapeError is a tape that cannot be written, read or played here.
type TapeError struct {
	Err   error
	Fix   string
	Flags []string
}

// BadTape says that a file is not a whole tape.
func BadTape(file string, err error) error {
	return &TapeError{
		Err: fmt.Errorf("%s: %w", file, err),
		Fix: "put a complete tape at that path: `berth ask NAME PROMPT --record TAPE` makes one",
	}
}

func (e *TapeError) Error() string { return e.Err.Error() }

// Explain implements Explainer.
func (e *TapeError) Explain(s Situation) Explanation {
	return Explanation{"bad_tape", ExitBadInput, s.Retry(e.Fix, e.Flags...)}
}
