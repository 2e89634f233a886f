package onboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"berth/journal"
	"berth/journal/home"
	"berth/onboard/agent"
	"berth/onboard/gateway"
	"berth/onboard/inference"
	"berth/onboard/session"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
)

type remedy = session.Remedy

// A tableRow gives one kind of error its code, exit status and way out.
type tableRow struct {
	code    string
	exit    int
	matches func(error) bool
	remedy  func(situation, error) remedy
}

// table is the one place where errors become codes. The first row that matches counts.
func table() []tableRow {
	return []tableRow{
		{"interrupted", exitSignal, as[Interrupted], retry("")},

		{"bad_usage", exitBadInput, as[UsageError], help},
		{"consent_needed", exitBadInput, is(ErrNeedsConsent), retry("")},
		{"bad_name", exitBadInput, as[*registry.NameError], validName},
		{"bad_input", exitBadInput, as[*inputError], withoutBadFlag},
		{"nothing_to_resume", exitBadInput, is(errNothingToResume), giveAnswers},
		{"missing_input", exitBadInput, as[*missingError], giveAnswers},
		{"name_needed", exitBadInput, as[*choiceError], chooseOne},
		{"model_needed", exitBadInput, is(inference.ModelNeeded), nameModel},
		{"no_such_sandbox", exitBadInput, is(errNoSuchSandbox), makeOne},
		{"runtime_fixed", exitBadInput, is(errRuntimeFixed), keepRuntime},

		{"inputs_changed", exitDrift, as[*driftError], consentToRecreate},

		{"busy", exitConflict, either(as[*busyError], is(registry.ErrBusy, registry.ErrStale, registry.ErrNotReserved)), waitForName},
		{"reserved", exitConflict, as[*registry.ReservedError], startFresh},
		{"unfinished", exitConflict, is(errUnfinished), resume("")},
		{"destroy_unfinished", exitConflict, is(errDestroying), command("destroy", "--yes")},

		{"state_newer", exitDamaged, is(journal.ErrNewer), retry("install the newer Berth again")},
		{"row_lost", exitDamaged, is(errRowLost, errUnrecorded), doctorFix},
		{"state_damaged", exitDamaged, as[*journal.DamagedError], doctorFix},
		{"route_unauthorized", exitDamaged, as[*registry.AuthorityError], doctorFix},
		{"secret_lost", exitDamaged, is(home.ErrSecretLost), nameSecrets},
		{"files_missing", exitDamaged, is(errFilesMissing), startOver},

		{"engine_unreachable", exitPaused, is(runtime.Unreachable), driverFix},
		{"engine_denied", exitPaused, is(runtime.Denied), driverFix},
		{"endpoint_unavailable", exitPaused, is(inference.Down), reachEndpoint},
		{"endpoint_slow", exitPaused, is(inference.TooSlow), waitLonger},
		{"rate_limited", exitPaused, is(inference.RateLimited), resume("wait for the limit to pass, or raise it with the provider")},

		{"unsupported", exitBadInput, is(runtime.Unsupported), driverFix},
		{"key_refused", exitFailed, is(inference.KeyRefused), newKey},
		{"unknown_model", exitFailed, is(inference.UnknownModel), nameModel},
		{"wrong_url", exitFailed, is(inference.WrongURL), resume("add --endpoint with the base URL of the server's API, which often ends in /v1")},
		{"tls_failed", exitFailed, is(inference.TLSFailed), resume("add --ca-file with the certificate that signed the endpoint's, or mend the host's name in --endpoint")},
		{"request_rejected", exitFailed, is(inference.Rejected), resume("mend what the endpoint says, or add --model with a chat model")},
		{"api_mismatch", exitFailed, is(agent.ErrNoSharedAPI), resume("add --endpoint or --model for a route that speaks one of the agent's APIs")},
		{"server_failed", exitFailed, is(inference.ServerFailed), resume("mend the model file, or add --model with another")},
		{"pull_failed", exitFailed, is(runtime.PullFailed), driverFix},
		{"build_failed", exitFailed, is(runtime.BuildFailed), driverFix},
		{"image_unfit", exitFailed, is(runtime.ImageLacks), driverFix},
		{"gpu_failed", exitFailed, is(runtime.NoGPU), driverFix},
		{"mount_unusable", exitFailed, is(runtime.BadMount), driverFix},
		{"not_isolated", exitFailed, is(runtime.NotIsolated), resume("mend the runtime so that it isolates as it is asked to, or name another with --runtime")},
		{"start_failed", exitFailed, is(runtime.StartFailed), resume("mend what the runtime says, or change the input that causes it")},
		{"stopped", exitFailed, is(errStopped), command("start")},
		{"not_running", exitFailed, is(errSandboxGone, errServerDown, gateway.ErrDown, link.ErrLost), bringBack},
		{"turn_timed_out", exitFailed, is(agent.ErrTurnTimedOut), longerTurns},
		{"turn_failed", exitFailed, is(agent.ErrTurnFailed), retry("mend what the agent says; `berth logs` shows its requests")},
		{"declined", exitFailed, is(ErrDeclined), retry("to go ahead after all, answer yes")},
		{"write_failed", exitFailed, as[*journal.WriteError], makeRoom},
		{"failed", exitFailed, func(error) bool { return true }, retry("mend the cause")},
	}
}

// Codes returns every error code with its exit status. That of "interrupted" has the signal's number added.
func Codes() map[string]int {
	codes := map[string]int{}
	for _, row := range table() {
		codes[row.code] = row.exit
	}
	return codes
}

func as[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func is(targets ...error) func(error) bool {
	return func(err error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
}

func either(a, b func(error) bool) func(error) bool {
	return func(err error) bool { return a(err) || b(err) }
}

func retry(first string) func(situation, error) remedy {
	return func(s situation, _ error) remedy { return remedy{First: first, Command: s.again()} }
}

func resume(first string) func(situation, error) remedy {
	return func(s situation, _ error) remedy { return remedy{First: first, Command: s.resume()} }
}

func command(verb string, flags ...string) func(situation, error) remedy {
	return func(s situation, _ error) remedy { return remedy{Command: append(berth(verb, s.name), flags...)} }
}

func help(s situation, _ error) remedy {
	return remedy{Command: append(berth(s.command[:min(1, len(s.command))]...), "--help")}
}

func validName(s situation, err error) remedy {
	e, _ := errors.AsType[*registry.NameError](err)
	if s.name = e.Suggestion; s.command != nil {
		return remedy{Command: berth("list")}
	}
	return remedy{Command: s.onboard(nil)}
}

// withoutBadFlag never repeats the value, which may be a key in the wrong place.
func withoutBadFlag(s situation, err error) remedy {
	e, _ := errors.AsType[*inputError](err)
	if typed, _ := s.request.Options.one("provider"); e.flag == "provider" {
		meant := append(inference.Near(typed, inference.ProviderNames()), "echo")[0]
		return remedy{Command: s.onboard([]string{e.flag}, "--provider", meant)}
	}
	return remedy{First: fmt.Sprintf("add --%s with a value that works, unless you can do without it", e.flag), Command: s.onboard([]string{e.flag})}
}

func giveAnswers(s situation, _ error) remedy {
	if !s.request.Options.names("provider") && s.plan.Settings.Route.Provider == "" {
		return remedy{First: "add those flags, or try Berth with no model", Command: s.onboard([]string{"endpoint", "api-key-env", "api-key-file", "api-key-command"}, "--provider", "echo")}
	}
	return remedy{First: "set or add what the message names", Command: s.onboard(nil)}
}

func chooseOne(s situation, err error) remedy {
	e, _ := errors.AsType[*choiceError](err)
	s.name = e.names[0]
	return remedy{Command: s.onboard(nil, "--resume")}
}

func nameModel(s situation, err error) remedy {
	if e, _ := errors.AsType[*inference.Error](err); len(e.Models) > 0 {
		return remedy{First: "choose a model, such as " + e.Models[0], Command: s.resume("--model", e.Models[0])}
	}
	return remedy{First: "load a model into the server, or add --model with one that it has", Command: s.resume()}
}

func makeOne(s situation, _ error) remedy {
	return remedy{First: "see the names with `berth list`, or make this one", Command: berth("onboard", s.name, "--provider", "echo")}
}

func keepRuntime(s situation, _ error) remedy {
	return remedy{First: "keep the runtime, or use another name for the new sandbox", Command: s.onboard([]string{"runtime", "image", "from", "context", "build-arg"}, "--resume")}
}

func consentToRecreate(s situation, _ error) remedy {
	return remedy{Command: s.onboard(nil, "--resume", "--recreate-sandbox")}
}

func waitForName(s situation, _ error) remedy {
	if s.command != nil && !slices.Contains([]string{"start", "stop", "destroy", "doctor"}, s.command[0]) {
		return remedy{First: "wait for that run to end", Command: s.again()}
	}
	return remedy{Command: s.again("--wait", "10m")}
}

func startFresh(s situation, _ error) remedy {
	s.request.Fresh = true
	return remedy{Command: s.onboard(nil)}
}

func doctorFix(s situation, _ error) remedy {
	if s.name == "" {
		return remedy{Command: berth("doctor", "--fix")}
	}
	return remedy{Command: berth("doctor", s.name, "--fix")}
}

// keyFlags read the route's key again from where it came.
func keyFlags(route registry.Route) (where string, flags []string) {
	switch source := route.KeySource; {
	case source.File != "":
		return source.File, []string{"--api-key-file", source.File}
	case source.Command != "":
		return "what its command prints", []string{"--provider", route.Provider}
	}
	variable := cmp.Or(route.KeySource.Env, "MODEL_API_KEY")
	return "the variable " + variable, []string{"--api-key-env", variable}
}

func newKey(s situation, _ error) remedy {
	where, flags := keyFlags(s.plan.Settings.Route)
	return remedy{First: "put a valid key in " + where, Command: s.resume(flags...)}
}

func nameSecrets(s situation, _ error) remedy {
	where, flags := keyFlags(s.plan.Settings.Route)
	if s.plan.Settings.Route.Key == "" {
		flags = nil
	}
	if network := s.plan.Settings.Network; network.CA != "" {
		flags = append(flags, "--ca-file", cmp.Or(network.CAFile, none))
	}
	if network := s.plan.Settings.Network; network.HTTPProxy+network.HTTPSProxy != "" {
		flags = append(flags, "--proxy", "env")
	}
	return remedy{First: "make sure that the key is in " + where, Command: s.resume(flags...)}
}

func startOver(s situation, _ error) remedy {
	return remedy{First: "put the files back and resume; or, to give them up and onboard anew", Command: berth("destroy", s.name, "--yes")}
}

func driverFix(s situation, err error) remedy {
	e, _ := errors.AsType[*runtime.Error](err)
	if e.Fault == runtime.Unreachable || e.Fault == runtime.Denied {
		return remedy{First: cmp.Or(e.Fix, "start the engine"), Command: s.again()}
	}
	return remedy{First: cmp.Or(e.Fix, "mend the cause"), Command: s.resume()}
}

func reachEndpoint(s situation, err error) remedy {
	if e, ok := errors.AsType[*inference.Error](err); ok && e.Status != 0 {
		return remedy{First: "wait, or mend what the server reports", Command: s.resume()}
	}
	if route := s.plan.Settings.Route; route.HostLocal() {
		return remedy{First: fmt.Sprintf("start %s at %s, or add --endpoint", route.Provider, inference.Origin(route.Endpoint)), Command: s.resume()}
	}
	return remedy{First: "wait for the endpoint to come up; or add --endpoint, or --proxy if a proxy is in the way", Command: s.resume()}
}

func waitLonger(s situation, _ error) remedy {
	return remedy{Command: s.resume("--probe-timeout", max(4*s.plan.Settings.ProbeTimeout.Or(defaultProbeTimeout), defaultProbeTimeout).String())}
}

func bringBack(s situation, _ error) remedy {
	if s.command == nil && s.plan.Place.Runtime != "" { // resuming is what has just failed
		return remedy{First: "stop what hangs with `berth stop " + s.name + "`", Command: s.resume()}
	}
	return remedy{Command: s.resume()}
}

func longerTurns(s situation, _ error) remedy {
	return remedy{Command: s.resume("--turn-timeout", "1h")}
}

func makeRoom(s situation, err error) remedy {
	e, _ := errors.AsType[*journal.WriteError](err)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return remedy{First: "make room on the disk that holds " + e.Path, Command: s.again()}
	}
	return remedy{First: "make " + e.Path + " writable, or set BERTH_HOME to a folder that is", Command: s.again()}
}
