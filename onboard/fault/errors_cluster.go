package fault

import (
	"fmt"
	"slices"

	"berth/onboard/prose"
)

// A NotOnClusterError refuses options that a cluster cannot meet: mounts, or what needs a build.
type NotOnClusterError struct {
	Runtime string   // its title
	Flags   []string // "mount", or some of "from", "package" and "setup"
}

func (e *NotOnClusterError) Error() string {
	if e.isMount() {
		return "--mount cannot be used on " + e.Runtime + ": the cluster cannot see this machine's folders"
	}
	return fmt.Sprintf("%s cannot be used on %s: Berth builds no image there", flagList(e.Flags), e.Runtime)
}

func (e *NotOnClusterError) isMount() bool { return slices.Contains(e.Flags, "mount") }

// Explain implements Explainer.
func (e *NotOnClusterError) Explain(s Situation) Explanation {
	without := s.leaveOut(e.Flags...)
	if e.isMount() {
		first := "add --repo DIR for a clone of a repository, or copy the files in later with `berth cp`"
		return Explanation{CodeBadInput, ExitBadInput, Remedy{First: first, Command: without.Words()}}
	}

	without = without.Without("context", "target", "build-arg")
	first := "build the image yourself, push it to a registry that the cluster can pull from, and add --image REF"
	return Explanation{CodeBadInput, ExitBadInput, Remedy{First: first, Command: without.Words()}}
}

// A NeedsClusterError refuses the options of a cluster for a sandbox that is not on one.
type NeedsClusterError struct {
	Runtime string // the name of the runtime that takes them
	Flags   []string
	Exists  bool // the sandbox is on another runtime already, and cannot move
}

func (e *NeedsClusterError) Error() string {
	return fmt.Sprintf("%s can be used only with --runtime %s", flagList(e.Flags), e.Runtime)
}

// Explain implements Explainer.
func (e *NeedsClusterError) Explain(s Situation) Explanation {
	without := Remedy{First: "to go on without a cluster", Command: s.leaveOut(e.Flags...).Words()}
	if e.Exists {
		return Explanation{CodeBadInput, ExitBadInput, without}
	}
	onCluster := Remedy{Command: s.Requested.With("--runtime", e.Runtime).Words(), Or: &without}
	return Explanation{CodeBadInput, ExitBadInput, onCluster}
}

// A PlaceFixedError refuses to move an existing sandbox to another context, namespace or storage.
type PlaceFixedError struct {
	Changes string   // in words
	Kept    []string // the flags and values that say where it is
}

func (e *PlaceFixedError) Error() string {
	return "an existing sandbox keeps its place on the cluster and its storage: " + e.Changes
}

// Explain implements Explainer.
func (e *PlaceFixedError) Explain(s Situation) Explanation {
	first := "to move its files, run `berth snapshot create " + s.Name + " moved` and onboard another name with " +
		"--snapshot " + s.Name + ":moved; to leave it where it is"
	return Explanation{"runtime_fixed", ExitBadInput, Remedy{First: first, Command: s.Requested.With(e.Kept...).Words()}}
}

// leaveOut returns the request without some settings, wherever they came from.
func (s Situation) leaveOut(flags ...string) CommandLine {
	line := s.Requested
	for _, flag := range flags {
		if line.Has(flag) {
			line = line.Without(flag)
		} else { // It comes from a config file, or from an earlier attempt.
			line = line.With("--"+flag, "none")
		}
	}
	return line
}

func flagList(names []string) string {
	flags := make([]string, len(names))
	for i, name := range names {
		flags[i] = "--" + name
	}
	return prose.List(flags)
}
