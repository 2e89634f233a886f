package devcontainer

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"berth/onboard/prose"
)

// A reason says why members of the file are left out, and what to do instead.
type reason string

const (
	runsOnHost     reason = "nothing of the file runs on this machine"
	readsFiles     reason = "the file may not mount anything; --repo and --mount bring your files"
	readsVariables reason = "the file may not read this machine's variables; --env, --secret and --build-arg set them"
	addsPrivileges reason = "the file may not give the engine options or add privileges"
	ownUser        reason = "a sandbox has its own user, who is not root, and its own /workspace"
	setByBerth     reason = "Berth sets the variables for the home folder, the model and the proxy"
	notAPort       reason = "only a TCP port of the sandbox's own programs can be published"
	notAtStart     reason = "only the commands after creation run; --service keeps a program running"
	ownLimits      reason = "--memory, --cpus and --gpu say what a sandbox gets"
	unsupported    reason = "Berth has no such setting"
	noFeatures     reason = "Berth installs no features; to have them, " + WayOn
)

// WayOn says how to use a dev container that has features or needs Compose.
const WayOn = "run `devcontainer build --workspace-folder . --image-name NAME` in the project, " +
	"and use --image NAME in place of --from"

// reasonFor returns why a member at the top of the file is left out. It returns "" for one that is read, and for one
// that matters only to an editor.
func reasonFor(member string) reason {
	switch member {
	case "image", "build", "dockerFile", "context", "containerEnv", "remoteEnv", "forwardPorts", "appPort",
		"onCreateCommand", "updateContentCommand", "postCreateCommand":
		return ""
	case "$schema", "name", "customizations", "extensions", "settings", "portsAttributes", "otherPortsAttributes",
		"shutdownAction", "overrideCommand", "waitFor", "userEnvProbe", "updateRemoteUserUID", "init",
		"overrideFeatureInstallOrder":
		return ""
	case "initializeCommand":
		return runsOnHost
	case "mounts", "workspaceMount":
		return readsFiles
	case "secrets":
		return readsVariables
	case "runArgs", "privileged", "capAdd", "securityOpt":
		return addsPrivileges
	case "remoteUser", "containerUser", "workspaceFolder":
		return ownUser
	case "postStartCommand", "postAttachCommand":
		return notAtStart
	case "hostRequirements":
		return ownLimits
	case "features":
		return noFeatures
	}
	return unsupported
}

// noteUnused lists every member that is not read, so that one which a later specification adds is never dropped
// in silence.
func (p *parser) noteUnused(file object) {
	for _, name := range file.names() {
		switch why := reasonFor(name); {
		case why == "" || !isSet(file[name]):
		case why == noFeatures:
			for _, feature := range p.object(name, file[name]).names() {
				p.leaveOut(why, "the feature "+printable(feature))
			}
		default:
			p.leaveOut(why, printable(name))
		}
	}
}

func (p *parser) leaveOut(why reason, what string) { p.leftOut[why] = append(p.leftOut[why], what) }

func (p *parser) describeLeftOut() (lines []string) {
	const most = 20
	for _, why := range slices.Sorted(maps.Keys(p.leftOut)) {
		members := slices.Compact(slices.Sorted(slices.Values(p.leftOut[why])))
		lines = append(lines, prose.ShortList(members, most)+": "+string(why))
	}
	return lines
}

func memberName(parent, key string) string { return parent + "." + printable(key) }

// printable makes a name from the file short, and safe to show on a terminal.
func printable(name string) string {
	return strings.Trim(strconv.Quote(fmt.Sprintf("%.100s", name)), `"`)
}
