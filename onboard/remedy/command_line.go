package remedy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"berth/onboard/fault"
	"berth/onboard/option"
	"berth/onboard/prose"
)

// onboardCommand returns a request as the command line that makes it.
// If there is no name, the config file or the journal gives it.
func onboardCommand(name string, q option.Request) fault.CommandLine {
	line := fault.NewCommandLine("onboard").WithName(cmp.Or(name, q.Name)).
		WithIf(q.Resume, "--resume").
		WithIf(q.Fresh, "--fresh").
		WithIf(q.DryRun, "--dry-run").
		WithIf(q.Recreate == option.RecreateAlways, "--recreate-sandbox").
		WithIf(q.Recreate == option.RecreateIfChanged, "--recreate-sandbox=if-changed").
		WithDuration("wait", max(q.Wait, 0)).
		WithValue("config", q.Config)
	return WithOptions(line, q.Options)
}

// WithOptions adds options to a command line. Values that may be secrets are withheld.
func WithOptions(line fault.CommandLine, options option.Options) fault.CommandLine {
	for _, flag := range option.All() {
		if values := options[flag.Name]; len(values) > 0 {
			line = line.WithSetting(flag.Name, option.Options{flag.Name: values}.CommandLine())
		}
	}
	return line
}

// WithWait adds --wait to the words of a command, if it was asked to wait.
func WithWait(wait time.Duration, words ...string) []string {
	if wait <= 0 {
		return words
	}
	return append(slices.Clone(words), "--wait", fault.ShortDuration(wait))
}

// adviceFor returns what the user must do first, which includes typing again the values that the command withholds.
func adviceFor(r fault.Remedy) string {
	var flags []string
	for i, word := range r.Command {
		if i > 0 && strings.HasSuffix(word, fault.Withheld) {
			flags = append(flags, r.Command[i-1])
		}
	}
	if len(flags) == 0 {
		return r.First
	}

	retype := "add " + prose.List(slices.Compact(flags)) + " again in place of " + fault.Withheld +
		", since it may hold a secret"
	if r.First == "" {
		return retype
	}
	return r.First + "; and " + retype
}
