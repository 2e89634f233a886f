package onboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"berth/journal"
	"berth/onboard/inference"
	"berth/onboard/internal/npm"
	"berth/onboard/internal/services"
	"berth/onboard/internal/session"
	"berth/onboard/messaging"
	"berth/registry"
	"berth/runtime"
)

type remedy = session.Remedy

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
	if e.flag == "snapshot" && s.plan.Seed != "" { // which is recorded, so leaving the flag out would change nothing
		return remedy{First: "name another snapshot, or go on without one", Command: s.resume("--snapshot", none)}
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

func makeOne(s situation, err error) remedy {
	if e, imported := errors.AsType[*snapshotError](err); imported {
		return remedy{First: "make it from the snapshot, naming the provider that it should have", Command: berth("onboard", s.name, "--snapshot", e.ref.String(), "--provider", "echo")}
	}
	return remedy{First: "see the names with `berth list`, or make this one", Command: berth("onboard", s.name, "--provider", "echo")}
}

func keepRuntime(s situation, _ error) remedy {
	return remedy{First: "keep the runtime, or use another name for the new sandbox", Command: s.onboard([]string{"runtime", "image", "from", "context", "build-arg"}, "--resume")}
}

func consentToRecreate(s situation, _ error) remedy {
	return remedy{Command: s.onboard(nil, "--resume", "--recreate-sandbox")}
}

func waitForName(s situation, _ error) remedy {
	if s.command != nil && !slices.Contains([]string{"start", "stop", "destroy", "doctor", "snapshot"}, s.command[0]) {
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
	if route := s.plan.Settings.Route; route.KeySource.Command != "" { // which is a secret too
		where, flags = "the output of an --api-key-command that you add", nil
	} else if route.Key == "" {
		flags = nil
	}
	if network := s.plan.Settings.Network; network.CA != "" {
		flags = append(flags, "--ca-file", cmp.Or(network.CAFile, none))
	}
	if network := s.plan.Settings.Network; network.HTTPProxy+network.HTTPSProxy != "" {
		flags = append(flags, "--proxy", "env")
	}
	if len(s.plan.Channels) > 0 {
		where += ", and each channel's token in its variable"
	}
	if handed := s.plan.Settings.Handed; len(handed) > 0 {
		where, flags = where+", and that each --secret's variable is set", append(flags, secretFlags(handed)...)
	}
	if s.plan.Settings.NPM != "" {
		flags = append(flags, "--agent", agentFlag(s.plan))
	}
	return remedy{First: "make sure that the key is in " + where, Command: s.resume(append(flags, channelFlags(s.plan.Channels)...)...)}
}

func startOver(s situation, _ error) remedy {
	return remedy{First: fmt.Sprintf("put the files back and resume, or run `berth snapshot restore %s TAG`; "+
		"or, to give up files and snapshots and onboard anew", s.name), Command: berth("destroy", s.name, "--yes")}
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

func addChannel(s situation, _ error) remedy {
	return remedy{First: "set TELEGRAM_BOT_TOKEN, or name another channel", Command: s.resume("--channel", "telegram")}
}

func freeClaim(s situation, err error) remedy {
	e, _ := errors.AsType[*registry.ClaimError](err)
	for _, port := range s.plan.Settings.Publish {
		if e.Claim == registry.PortClaim(port.Host) {
			return otherPort(s, &portError{port: port, err: err})
		}
	}
	return remedy{First: fmt.Sprintf("set the token of another bot, or free this one with `berth onboard %s --channel none`", e.Holder),
		Command: s.resume(channelFlags(s.plan.Channels)...)}
}

func channelFix(s situation, err error) remedy {
	e, _ := errors.AsType[*messaging.Error](err)
	return remedy{First: cmp.Or(e.Fix, "wait for the service, or mend what it reports"), Command: s.resume()}
}

func newToken(s situation, err error) remedy {
	e, _ := errors.AsType[*messaging.Error](err)
	service, _ := services.LookUp(e.Channel)
	variables := slices.DeleteFunc([]string{service.Token.Name, service.AppToken.Name}, func(name string) bool { return name == "" })
	return remedy{First: "put a valid token in " + listOf(variables), Command: s.resume(channelFlags(s.plan.Channels)...)}
}

func askInstead(s situation, _ error) remedy {
	return remedy{First: "name another agent with --agent, or talk to this one", Command: berth("ask", s.name, "Hello")}
}

// reinstall names the agent again, which is what has the npm settings read again.
func reinstall(first string) func(situation, error) remedy {
	return func(s situation, err error) remedy {
		if in := s.plan.Inputs; in.Manifest == "" && errors.Is(err, npm.ErrNoSuchPackage) {
			return remedy{First: first + "; this takes the version that Berth was tested with", Command: s.resume("--agent", in.Agent)}
		}
		return remedy{First: first, Command: s.resume("--agent", agentFlag(s.plan))}
	}
}

func extendContext(s situation, err error) remedy {
	e, _ := errors.AsType[*contextError](err)
	if file := s.plan.Settings.Route.Server().File; file != "" { // Berth's own runs with its defaults
		return remedy{First: fmt.Sprintf("start `llama-server -m %s -c %d -np 1` yourself", Quote(file), e.needs), Command: s.resume("--endpoint", none)}
	}
	return remedy{First: e.howToExtend, Command: s.resume()}
}

func restartService(s situation, _ error) remedy {
	if s.plan.Settings.Manifest.File != "" {
		return rereadManifest(s, fmt.Sprintf("read `berth logs %s --service`; mend the manifest, or else the cause and run `berth stop %[1]s`", s.name))
	}
	return remedy{First: fmt.Sprintf("read `berth logs %s --service`, mend the cause, and then run `berth stop %[1]s`", s.name), Command: s.resume()}
}

func mendTurn(s situation, _ error) remedy {
	const first = "mend what the agent says; `berth logs` shows its requests"
	if s.plan.Settings.Manifest.File != "" {
		return rereadManifest(s, first)
	}
	return remedy{First: first, Command: s.again()}
}

// rereadManifest names the file, since a resume alone would use its recorded text.
func rereadManifest(s situation, first string) remedy {
	return remedy{First: first, Command: s.resume("--agent", s.plan.Settings.Manifest.File, "--recreate-sandbox=if-changed")}
}

func listSnapshots(s situation, err error) remedy {
	if e, ok := errors.AsType[*snapshotError](err); ok {
		s.name = e.ref.name
	}
	return remedy{Command: berth("snapshot", "list", s.name)}
}

func replaceSnapshot(s situation, _ error) remedy {
	return remedy{First: "give another tag; or, to give up the snapshot that has this one", Command: s.again("--replace")}
}

func dropSnapshot(_ situation, err error) remedy {
	e, _ := errors.AsType[*snapshotError](err)
	if e.ref.tag == "" {
		return remedy{First: "choose a snapshot, and restore it again", Command: berth("snapshot", "list", e.ref.name)}
	}
	return remedy{First: "use another snapshot; and to give this one up", Command: berth("snapshot", "remove", e.ref.name, e.ref.tag)}
}
