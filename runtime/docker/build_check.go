package docker

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"berth/fingerprint/dockerfile"
	"berth/runtime"
)

// A feature is a part of Dockerfiles that an older builder takes for something else. Flags are not among
// them: a builder refuses one that it does not know.
type feature struct {
	name           string
	docker, podman [2]int // the first versions that have it
	usedBy         func(dockerfile.Instruction) bool
}

func misreadFeatures() []feature {
	return []feature{
		// Podman has them from 4.8, but not in Debian's and Ubuntu's builds of 4.x.
		{"a heredoc", [2]int{23, 0}, [2]int{5, 0}, func(in dockerfile.Instruction) bool { return len(in.Heredocs) > 0 }},
		// An older builder adds the repository's web page.
		{"ADD of a git repository", [2]int{25, 0}, [2]int{5, 3}, addsRepository},
	}
}

func addsRepository(in dockerfile.Instruction) bool {
	return in.Command == "ADD" &&
		slices.ContainsFunc(in.Args, regexp.MustCompile(`^(git@|git://|ssh://|https?://[^#]*\.git(#|$))`).MatchString)
}

// checkDockerfile refuses what the engine would build wrongly.
func (t traits) checkDockerfile(file *dockerfile.File) error {
	if t.podman() && !file.HasStandardSyntax() {
		cause := fmt.Errorf("the Dockerfile is for the front end %s, which Podman does not run", file.Syntax)
		return runtime.BuildFailed.Because(cause).WithFix("build it with Docker, and name the result with --image")
	}
	if !t.podman() && file.Syntax != "" {
		return nil // BuildKit fetches that front end, and its own version does not matter
	}

	for _, f := range misreadFeatures() {
		engine, since := "Docker", f.docker
		otherwise := "begin the Dockerfile with the line `# syntax=docker/dockerfile:1`"
		if t.podman() {
			engine, since, otherwise = "Podman", f.podman, "write that step without it"
		}
		if at := slices.IndexFunc(file.Instructions, f.usedBy); at >= 0 && !t.atLeast(since[0], since[1]) {
			cause := fmt.Errorf("line %d of the Dockerfile has %s, which %s %s cannot build",
				file.Instructions[at].Line, f.name, engine, t.ServerVersion)
			return runtime.BuildFailed.Because(cause).
				WithFix(fmt.Sprintf("use %s %d.%d or later, or %s", engine, since[0], since[1], otherwise))
		}
	}
	return nil
}

// isUnderstood reports whether the file's instructions say what its build will do.
func isUnderstood(file *dockerfile.File) bool {
	return len(file.Instructions) > 0 && file.HasStandardSyntax()
}

// checkTarget refuses a stage that the Dockerfile lacks, and names those that it has.
func checkTarget(file *dockerfile.File, target string) error {
	if target == "" || !isUnderstood(file) {
		return nil
	}
	var stages []string
	for _, in := range file.Instructions {
		if in.Command == "FROM" && len(in.Args) == 3 {
			stages = append(stages, strings.ToLower(in.Args[2]))
		}
	}
	if slices.Contains(stages, strings.ToLower(target)) {
		return nil
	}
	return runtime.BuildFailed.Because(fmt.Errorf("the Dockerfile has no stage named %s", target)).
		WithFix("set --target to " + cmp.Or(strings.Join(stages, " or "), "none"))
}

// asSpelled returns a stage's name as the Dockerfile has it. Podman minds the case of a target, and Docker does not.
func asSpelled(file *dockerfile.File, target string) string {
	for _, in := range file.Instructions {
		if in.Command == "FROM" && len(in.Args) == 3 && strings.EqualFold(in.Args[2], target) {
			return in.Args[2]
		}
	}
	return target
}
