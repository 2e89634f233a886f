package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"berth/fingerprint"
	"berth/onboard/fault"
)

// The parts of a task.
const (
	instructionFile = "instruction.md"
	configFile      = "task.toml"

	environmentDir = "environment"
	workspaceDir   = "workspace"
	testsDir       = "tests"
	solutionDir    = "solution"

	dockerfile  = environmentDir + "/Dockerfile"
	testScript  = testsDir + "/test.sh"
	solveScript = solutionDir + "/solve.sh"
)

const (
	maxInstruction = 1 << 20
	maxConfig      = 64 << 10
	maxScript      = 16 << 20
)

func read(ctx context.Context, named string) (Task, error) {
	dir, err := filepath.Abs(named)
	if err != nil {
		return Task{}, err
	}
	name := filepath.Base(dir)
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return Task{}, fmt.Errorf("the name %q is not plain text", name)
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return Task{}, err
	}

	t := Task{Name: name, Digests: map[string]string{}, dir: dir}
	steps := []func(context.Context, folder) error{
		t.readFolders, t.readConfig, t.readEnvironment, t.readInstruction, t.readScripts,
	}
	for _, step := range steps {
		if err := step(ctx, folder(dir)); err != nil {
			return Task{}, err
		}
		if t.Unsupported != "" {
			break // such a task may be laid out in another way
		}
	}
	return t, nil
}

// CheckUnchanged reads the task again. Trials use its files where they lie, so a result counts only if this
// succeeds after it.
func (t Task) CheckUnchanged(ctx context.Context) error {
	now, err := read(ctx, t.dir)
	if err != nil {
		return cmp.Or[error](ctx.Err(), &fault.TaskError{Path: t.dir, Err: err})
	}
	if !maps.Equal(t.Digests, now.Digests) {
		return &fault.EvalDriftError{Changes: []string{fmt.Sprintf("task %q changed while the eval ran", t.Name)}}
	}
	return nil
}

func (t *Task) readFolders(ctx context.Context, f folder) error {
	for _, name := range []string{environmentDir, workspaceDir} {
		tree, err := f.scan(ctx, name)
		if err != nil {
			return err
		}
		if tree != nil {
			t.Digests[name] = tree.Digest()
		}
	}
	if t.Digests[workspaceDir] != "" {
		t.Workspace = f.path(workspaceDir)
	}
	return nil
}

func (t *Task) readConfig(ctx context.Context, f folder) error {
	text, err := f.text(ctx, configFile, maxConfig)
	if err != nil {
		return err
	}
	if err := t.configure(text); err != nil {
		return fmt.Errorf("%s: %w", configFile, err)
	}
	if text != "" {
		t.Digests[configFile] = fingerprint.Sum([]byte(text))
	}
	return nil
}

// readEnvironment follows Harbor: docker_image comes before a Dockerfile, and with no Dockerfile beside it,
// the files in environment are the first files.
func (t *Task) readEnvironment(_ context.Context, f folder) error {
	for _, name := range []string{"docker-compose.yaml", "docker-compose.yml"} {
		if found, err := f.hasFile(environmentDir + "/" + name); found || err != nil {
			t.Unsupported = "it needs the containers of " + name + ", and a trial has one sandbox"
			return err
		}
	}

	builds, err := f.hasFile(dockerfile)
	hasImage := t.Environment.Image != ""
	switch {
	case builds && !hasImage:
		t.Environment.Build = fingerprint.Source{Dockerfile: f.path(dockerfile), Context: f.path(environmentDir)}
	case !builds && hasImage && t.Workspace == "" && t.Digests[environmentDir] != "":
		t.Workspace = f.path(environmentDir)
	}
	return err
}

func (t *Task) readInstruction(ctx context.Context, f folder) error {
	text, err := f.text(ctx, instructionFile, maxInstruction)
	if err != nil {
		return err
	}

	// Benchmarks begin with comments that mark them for keeping out of training data. Harbor does not show these.
	canary := regexp.MustCompile(`(?i)\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*(?:\n|\z))*`)
	t.Instruction = strings.TrimRightFunc(strings.TrimLeft(canary.ReplaceAllString(text, ""), "\n"), unicode.IsSpace)
	if t.Instruction == "" {
		return errors.New(instructionFile + " is missing or empty")
	}
	t.Digests[instructionFile] = fingerprint.Sum([]byte(t.Instruction))
	return nil
}

func (t *Task) notef(format string, args ...any) {
	t.Caveats = append(t.Caveats, fmt.Sprintf(format, args...))
}
