package docker

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"berth/fingerprint"
)

// A packageManager is a program that installs system packages. Its script gets their names as arguments.
type packageManager struct{ program, script string }

// packageManagers are in the order that an image is searched for them.
func packageManagers() []packageManager {
	return []packageManager{
		// Without Pattern-Only, apt takes a name that it does not know for a regular expression, and installs
		// whatever matches.
		{"apt-get", `export DEBIAN_FRONTEND=noninteractive; apt-get update; apt-get install -y ` +
			`-o APT::Cmd::Pattern-Only=true -o Dpkg::Options::=--force-confold "$@"; apt-get clean`},
		{"apk", `apk add --no-cache "$@"`},
		{"dnf", `dnf install -y "$@"; dnf clean all`},
		{"microdnf", `microdnf install -y "$@"; microdnf clean all`},
	}
}

// The names of the two kinds of step. Each is its shell's $0, so the shell's errors and the engine's name the flag.
const (
	packageStep = "--package"
	setupStep   = "--setup"
)

// A foundation is an image that packages and setup commands can go on.
type foundation struct {
	tag      string
	platform string // only if it is not the engine's own
	user     string // the image's, if it names one
	manager  string // the program of its packageManager, if it has one
}

// dockerfile returns the build that adds the packages and then runs each command. Every command is a step of its
// own, so that the engine repeats only those from the first that changed.
func (f foundation) dockerfile(in fingerprint.Inputs, tag string) []byte {
	lines := []string{"FROM " + f.tag}
	if f.platform != "" {
		lines[0] = "FROM --platform=" + f.platform + " " + f.tag
	}
	if f.user != "" {
		lines = append(lines, "USER 0:0")
	}

	for _, manager := range packageManagers() {
		if manager.program == f.manager && len(in.Packages) > 0 {
			// An engine keeps no order between two streams, and only the last lines of a failure are shown.
			lines = append(lines, runLine("exec 2>&1; "+manager.script, packageStep, in.Packages...))
		}
	}
	for _, command := range in.Setup {
		lines = append(lines, runLine(command, setupStep))
	}

	if f.user != "" {
		lines = append(lines, "USER "+f.user)
	}
	return fmt.Appendf(nil, "%s\nLABEL %s=%s\n", strings.Join(lines, "\n"), labelAdditions, tag)
}

// runLine uses the JSON form, in which no builder interprets a script's quotes, variables or line breaks, and the
// image's SHELL has no say.
func runLine(script, name string, arguments ...string) string {
	var words strings.Builder
	encoder := json.NewEncoder(&words)
	encoder.SetEscapeHTML(false) // The engine prints the line, and > and & are common in it.

	_ = encoder.Encode(slices.Concat([]string{"/bin/sh", "-ec", script, name}, arguments)) // strings always encode
	return "RUN " + strings.TrimSpace(words.String())
}

// asFlag rewrites a runLine in an engine's output as the flag that it stands for, which is all that the user wrote.
// It does not decode the line, because BuildKit prints it without some of its backslashes.
func asFlag(output string) string {
	position, words, isStep := strings.Cut(output, `RUN ["/bin/sh","-ec","`)
	if !isStep {
		return output
	}
	if script, rest, found := strings.Cut(words, `","`+setupStep+`"]`); found {
		return position + setupStep + " " + script + rest
	}
	if _, names, found := strings.Cut(words, `","`+packageStep+`","`); found {
		return position + packageStep + " " + strings.NewReplacer(`","`, ",", `"]`, "").Replace(names)
	}
	return output
}
