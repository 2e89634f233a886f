package option

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"berth/fingerprint"
	"berth/onboard/agent"
	"berth/onboard/inference"
	"berth/onboard/internal/services"
	"berth/onboard/internal/session"
	"berth/onboard/policy"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/limits"
)

// pairValue is the Value of an option that takes NAME=VALUE pairs, which a config file may write as a mapping.
const pairValue = "K=V"

// A Group is the options under one heading of the help.
type Group struct {
	Title   string
	Options []Option
}

// Groups returns every option. The flags, the config file, its export, the wizard's summary, the commands in remedies
// and the list of changes are all made from these entries.
func Groups() []Group {
	return []Group{
		{"Model and key", slices.Concat(modelOptions(), outageOptions(), budgetOptions(), networkOptions())},
		{"Runtime and image", slices.Concat(imageOptions(), additionOptions())},
		{"Kubernetes", clusterOptions()},
		{"Mounts and limits", sandboxOptions()},
		{"Tokens and network", slices.Concat(credentialOptions(), accessOptions())},
		{"Workspace", workOptions()},
	}
}

// All returns the options of all Groups, in order. Callers share the slice, and must not change it.
func All() []Option {
	buildTable.Do(func() {
		for _, group := range Groups() {
			table = append(table, group.Options...)
		}
	})
	return table
}

var (
	buildTable sync.Once
	table      []Option
)

// modelOptions choose the model and its key.
func modelOptions() []Option {
	keyQuestions := []string{"key-source", "key"}
	return []Option{
		{
			Name: "provider", Value: "NAME", Choices: inference.ProviderNames(), Questions: []string{"provider"},
			help:  "who serves the model: " + strings.Join(inference.ProviderNames(), ", "),
			field: planned(func(p session.Plan) string { return p.Settings.Route.Provider }),
		},
		{
			Name: "endpoint", Value: "URL", Questions: []string{"endpoint"},
			help:     "the provider's address, if not its usual one",
			field:    planned(endpointOf),
			maySpill: urlMaySpill,
		},
		{
			Name: "model", Value: "NAME", Questions: []string{"model"},
			help:     "the model to use; for llama.cpp, this can be a .gguf file that Berth then serves",
			field:    planned(modelOf),
			syntax:   modelOrFile(),
			maySpill: IsProviderKey,
		},
		{
			Name: "api-key-env", Value: "VAR", Questions: keyQuestions,
			help:        "read the key from this variable, or with --api-key-file from this entry of the file",
			defaultHelp: "the provider's usual variable",
			field:       keyField("api-key-env"),
			maySpill:    variableMaySpill,
		},
		{
			Name: "api-key-file", Value: "FILE", Questions: keyQuestions,
			help:     "read the key from a file, or from a .env file's entry for the provider",
			field:    keyField("api-key-file"),
			syntax:   hostPath(),
			maySpill: LooksLikeKey,
		},
		{
			Name: "api-key-command", Value: "CMD", Questions: keyQuestions,
			help:     "read the key from what a shell command prints",
			field:    keyField("api-key-command"),
			syntax:   syntax{verbatim: true},
			maySpill: func(command string) bool { return command != None },
		},
		{
			Name: "probe-timeout", Value: "D",
			help:      "how long to wait for the model's first answer",
			byDefault: DefaultProbeTimeout.String(), defaultHelp: inMinutes(DefaultProbeTimeout),
			field: single(func(p *session.Plan) *registry.Duration { return &p.Settings.ProbeTimeout },
				ParseDeadline, formatDuration),
		},
	}
}

// networkOptions say how this machine reaches the outside.
func networkOptions() []Option {
	return []Option{
		{
			Name: "ca-file", Value: "FILE",
			help: "also trust the certificates in this file",
			field: planned(func(p session.Plan) string { return p.Settings.Network.CAFile }).
				withContent(func(p session.Plan) string { return string(p.Settings.Network.CA) }),
			syntax: hostPath(),
		},
		{
			Name: "proxy", Value: "URL",
			help:     "connect through this proxy; the value env reads the proxy variables again",
			field:    proxyField(),
			maySpill: urlMaySpill,
		},
	}
}

// imageOptions say what runs the sandbox, and which programs it has.
func imageOptions() []Option {
	return []Option{
		{
			Name: "runtime", Value: "NAME", Questions: []string{"runtime"},
			help:      "what the sandbox runs on",
			byDefault: "auto",
			field:     planned(func(p session.Plan) string { return p.Place.Runtime }),
			inRun:     runUse{taken: true},
		},
		{
			Name: "agent", Value: "NAME", Choices: agent.Names(), Questions: []string{"agent"},
			help:      "the agent to run: " + strings.Join(agent.Names(), ", ") + "; or NAME@VERSION, or a manifest file",
			byDefault: agent.Default,
			field:     planned(AgentValue).withContent(func(p session.Plan) string { return p.Inputs.Manifest }),
			syntax:    agentOrManifest(),
		},
		{
			Name: "image", Value: "REF", Questions: []string{"image"},
			help:  "the image to run, on Docker or Kubernetes",
			field: single(func(p *session.Plan) *string { return &p.Inputs.Image }, runtime.ParseImage, asText),
			inRun: runUse{taken: true},
		},
		{
			Name: "from", Value: "FILE", Questions: []string{"image", "devcontainer"},
			help: "take the image from this Dockerfile or devcontainer.json",
			field: planned(fromOf).
				withContent(func(p session.Plan) string { return p.Inputs.Build.Dockerfile }),
			syntax: hostPath(),
			inRun:  runUse{taken: true},
		},
		{
			Name: "skip-post-create", Switch: true,
			help:      "do not run a dev container's postCreateCommand and the commands before it",
			byDefault: "false",
			field: single(func(p *session.Plan) *bool { return &p.Settings.DevContainer.SkipStages },
				parseSwitch, strconv.FormatBool),
		},
		{
			Name: "context", Value: "DIR",
			help:        "the folder whose files the build can use",
			defaultHelp: "the Dockerfile's folder",
			field: planned(func(p session.Plan) string { return p.Settings.Source.Context }).
				withContent(func(p session.Plan) string { return p.Inputs.Build.Context }),
			syntax: hostPath(),
			inRun:  runUse{taken: true},
		},
		{
			Name: "target", Value: "STAGE",
			help:        "the stage of the Dockerfile to build",
			defaultHelp: "the last",
			field:       single(func(p *session.Plan) *string { return &p.Inputs.Build.Target }, parseStage, asText),
			inRun:       runUse{taken: true},
		},
		{
			Name: "build-arg", Value: pairValue, Repeatable: true,
			help: "pass an argument to the build",
			field: list(func(p *session.Plan) *map[string]string { return &p.Inputs.Build.Args },
				parsePairs, formatPairs),
			syntax:   syntax{verbatim: true},
			maySpill: pairMaySpill,
			inRun:    runUse{taken: true},
		},
	}
}

// sandboxOptions give the sandbox its folders, variables and resources.
func sandboxOptions() []Option {
	return []Option{
		{
			Name: "mount", Value: "HOST_PATH:PATH[:rw]", Repeatable: true, Questions: []string{"mount"},
			help:   "show a path of this machine at a path in the sandbox, read-only unless you add :rw",
			field:  plannedList(func(p session.Plan) []string { return formatEach(p.Inputs.Canonical().Mounts) }),
			syntax: mountPaths(),
			inRun:  runUse{refusal: "`berth run` mounts no folders: give it a copy with --copy DIR"},
		},
		{
			Name: "tool", Value: "PROGRAM", Repeatable: true, Questions: []string{"tools"},
			help:  "show the installation of a program on your PATH, read-only, on bubblewrap",
			field: toolField(),
			inRun: runUse{taken: true},
		},
		{
			Name: "trust-git", Switch: true,
			help:      "let the agent write the git folders and tool settings in its writable mounts",
			byDefault: "false",
			field: single(func(p *session.Plan) *bool { return &p.Inputs.TrustGit },
				parseSwitch, strconv.FormatBool),
		},
		{
			Name: "env", Value: pairValue, Repeatable: true,
			help:     "set a variable in the sandbox; not for secrets",
			field:    list(func(p *session.Plan) *map[string]string { return &p.Inputs.Env }, parsePairs, formatPairs),
			syntax:   syntax{verbatim: true},
			maySpill: pairMaySpill,
			inRun:    runUse{taken: true},
		},
		{
			Name: "memory", Value: "SIZE", Questions: []string{"memory"},
			help:      "the memory limit, such as 2g; none lifts it",
			byDefault: fingerprint.DefaultLimit, defaultHelp: "half of this machine's memory",
			field: limit(func(p *session.Plan) *int64 { return &p.Inputs.Limits.Memory },
				fingerprint.ParseMemory, formatMemory),
			inRun: runUse{
				taken: true,
				help:  "the memory limit, files included; none lifts it (default: 2g plus the files)",
			},
		},
		{
			Name: "cpus", Value: "N", Questions: []string{"cpus"},
			help: "how many processors the sandbox may use, such as 1.5",
			field: single(func(p *session.Plan) *int64 { return &p.Inputs.Limits.MilliCPUs },
				fingerprint.ParseCPUs, formatCPUs),
			inRun: runUse{taken: true},
		},
		{
			Name: "pids", Value: "N",
			help:      "the limit on processes and threads; none lifts it",
			byDefault: fingerprint.DefaultLimit, defaultHelp: strconv.Itoa(limits.DefaultPids),
			field: limit(func(p *session.Plan) *int64 { return &p.Inputs.Limits.Pids },
				fingerprint.ParsePids, formatPids),
			inRun: runUse{taken: true},
		},
		{
			Name: "gpu", Value: "MODE", Choices: []string{"off", "auto", "all"}, Questions: []string{"gpu"},
			help:      "which GPUs the sandbox gets: off, auto, all, or device ids",
			byDefault: "off",
			field: single(func(p *session.Plan) *fingerprint.GPU { return &p.Inputs.GPU },
				fingerprint.ParseGPU, asText),
			inRun: runUse{taken: true},
		},
		{
			Name: "runtime-class", Value: "NAME",
			help: "give the sandbox a kernel of its own: a Docker runtime such as runsc, or a cluster's RuntimeClass",
			field: single(func(p *session.Plan) *string { return &p.Inputs.RuntimeClass },
				fingerprint.ParseRuntimeClass, asText),
			inRun: runUse{taken: true},
		},
	}
}

// accessOptions open the ways into and out of the sandbox.
func accessOptions() []Option {
	return []Option{
		{
			Name: "secret", Value: "VAR", Repeatable: true,
			help:     "pass this variable to commands in the sandbox; unlike a --credential, the agent can read it",
			field:    secretField(),
			maySpill: secretMaySpill,
			inRun: runUse{
				refusal: "`berth run` passes no secrets to its command; to let it use a model, add --route NAME, " +
					"which keeps the key on this machine",
			},
		},
		{
			Name: "allow", Value: "RULE", Repeatable: true, Choices: policy.Names(), Questions: []string{"allow"},
			help: "let the sandbox reach HOST[:PORT], *.DOMAIN, METHOD:HOST/PATH, provider-tools, " +
				"or a preset such as npm, pypi, go or github",
			field:    plannedList(func(p session.Plan) []string { return p.Settings.Allow }),
			maySpill: ruleMaySpill,
			inRun: runUse{
				refusal: "`berth run` has no network: put what the command needs in the image or in --copy DIR; " +
					"to let it use a model, add --route NAME",
			},
		},
		{
			Name: "publish", Value: "[HOST_PORT:]PORT", Repeatable: true,
			help:  "make a port of the sandbox reachable on this machine's localhost",
			field: list(func(p *session.Plan) *[]registry.Port { return &p.Settings.Publish }, parsePorts, formatEach),
			inRun: runUse{refusal: "`berth run` has no network: leave out --publish"},
		},
		{
			Name: "forward", Value: "PORT:HOST:PORT", Repeatable: true,
			help: "lead a port of the sandbox's localhost to this address, for programs that use no proxy",
			field: list(func(p *session.Plan) *[]registry.Forward { return &p.Settings.Forward },
				parseForwards, formatEach),
			maySpill: forwardMaySpill,
			inRun:    runUse{refusal: "`berth run` has no network: leave out --forward"},
		},
		{
			Name: "channel", Value: "NAME", Repeatable: true,
			Choices: append(services.Names(), None), Questions: []string{"channels"},
			help:  "connect a chat bot, set up from its variables: " + strings.Join(services.Names(), ", "),
			field: channelField(),
		},
	}
}

// workOptions say what the sandbox starts with, and how commands run in it.
func workOptions() []Option {
	return []Option{
		{
			Name: "repo", Value: "DIR", Questions: []string{"repo"},
			help:   "give the sandbox a private clone of this git repository, with your uncommitted work",
			field:  planned(func(p session.Plan) string { return p.Settings.Repo.Named() }),
			syntax: hostPath(),
			inRun:  runUse{refusal: "`berth run` makes no clone: give it a copy with --copy DIR"},
		},
		{
			Name: "dotfile", Value: "PATH", Repeatable: true, Questions: []string{"dotfiles"},
			help:   "copy a file or folder of your home to the same place in the sandbox, without credentials",
			field:  dotfileField(),
			syntax: homePath(),
			inRun:  runUse{refusal: "`berth run` copies no dotfiles: put what the command needs in --copy DIR"},
		},
		{
			Name: "check", Value: "CMD", Repeatable: true,
			help:   "a shell command that must pass on a copy of the workspace",
			field:  list(func(p *session.Plan) *[]string { return &p.Settings.Checks }, withoutRepeats, asList),
			syntax: syntax{verbatim: true},
		},
		{
			Name: "service", Value: "CMD", Repeatable: true,
			help:   "a shell command to keep running in the sandbox, such as a database or a dev server",
			field:  list(func(p *session.Plan) *[]string { return &p.Settings.Services }, withoutRepeats, asList),
			syntax: syntax{verbatim: true},
			inRun:  runUse{refusal: "`berth run` keeps nothing running: start the service from your command"},
		},
		{
			// A snapshot is used once, when the sandbox is new, so it has no printer.
			Name: "snapshot", Value: "NAME:TAG",
			help:  "start a new sandbox from the files of a snapshot",
			inRun: runUse{taken: true, help: "start from the workspace of a snapshot"},
		},
		{
			Name: "workdir", Value: "DIR",
			help:      "the folder in the sandbox where commands start",
			byDefault: runtime.Workspace,
			field:     single(func(p *session.Plan) *string { return &p.Settings.Workdir }, ParseWorkdir, asText),
			syntax:    sandboxPath(),
			inRun:     runUse{taken: true},
		},
		{
			Name: "turn-timeout", Value: "D",
			help:      "how long the agent may take to answer one prompt",
			byDefault: agent.DefaultTurnTimeout.String(), defaultHelp: inMinutes(agent.DefaultTurnTimeout),
			field: single(func(p *session.Plan) *registry.Duration { return &p.Settings.TurnTimeout },
				ParseDeadline, formatDuration),
		},
	}
}

// ruleMaySpill is true of a pasted URL with a user or a query. A rule in its one spelling has neither, though its path
// may have an @, as npm's scopes do.
func ruleMaySpill(value string) bool {
	rules, _ := policy.Parse(value)
	return strings.ContainsAny(value, "@?") && (len(rules) != 1 || string(rules[0]) != value)
}
