// Package task finds and reads the tasks of an eval, which are laid out as Harbor's are.
package task

import (
	"time"

	"berth/fingerprint"
)

// DefaultTimeout is the deadline of an agent or a grader whose task sets none.
const DefaultTimeout = 10 * time.Minute

// A Task is one folder, read. Its paths are absolute paths of this machine, and are never stored.
type Task struct {
	Name        string // the folder's
	Instruction string

	Tests     Scripts // test.sh and the files beside it
	Solution  Scripts // solve.sh and the files beside it; zero if the task has none
	Workspace string  // the folder of first files, or empty

	Environment Environment
	Agent       Phase
	Verifier    Phase
	SolutionEnv map[string]string // for solve.sh, on top of Environment.Env

	// Unsupported says what the task needs and Berth cannot give. If it is set, no trial of the task can run.
	Unsupported string
	// Caveats say what the task asks for and runs without, such as root. They may explain a solution that fails.
	Caveats []string

	// Digests has a digest for each part that the task has, by its name in the folder: instruction.md, task.toml,
	// environment, workspace, tests and solution. Moving or touching the folder changes none.
	Digests map[string]string

	dir string
}

// An Environment is what the agent's sandbox and the grader's have in common. At most one of Image and Build is set.
// With neither, the task runs on whatever the arm runs on.
type Environment struct {
	Image   string
	Build   fingerprint.Source
	Workdir string // where the work is inside; if empty, the image's working folder
	Env     map[string]string
	Limits  fingerprint.Limits // zero where the task sets none
	GPU     bool
	Offline bool // the task forbids the agent a network, whatever the arm allows
}

// NeedsImage reports whether the task brings an image of its own.
func (e Environment) NeedsImage() bool { return e.Image != "" || e.Build.Dockerfile != "" }

// A Phase is the agent's turn, or the grading.
type Phase struct {
	Timeout time.Duration     // never zero
	Env     map[string]string // on top of Environment.Env
}
