package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/docker/docker/api/types/build"

	"berth/fingerprint/dockerfile"
	"berth/runtime"
)

// A buildJob is a build as both builders take it.
type buildJob struct {
	runtime.ImageRequest
	dockerfile []byte
	options    build.ImageBuildOptions
	report     func(runtime.Progress)
	passwords  *strings.Replacer // masks the proxy's, which a step may print
}

// A stepError is a build's failure, with the last that the build printed.
type stepError struct {
	cause error
	tail  []string
}

func (e *stepError) Error() string {
	lines := make([]string, len(e.tail))
	for i, line := range e.tail {
		lines[i] = fmt.Sprintf("%.200s", line)
	}
	return fmt.Sprintf("%v, after: %s", e.cause, strings.Join(lines, "; "))
}

func (e *stepError) Unwrap() error { return e.cause }

func (d *driver) build(ctx context.Context, want runtime.ImageRequest, report func(runtime.Progress)) (string, error) {
	text, err := os.ReadFile(want.Source.Dockerfile)
	if err == nil && want.Untrusted {
		err = checkUntrusted(ctx, text, want.Inputs.Build, pullingBases{d, report})
	}
	if err != nil {
		return "", d.explainBuild(err, want)
	}
	id, err := d.runBuild(ctx, text, want, report)
	if err != nil {
		return "", d.explainBuild(err, want)
	}
	return id, nil
}

// runBuild builds the text of a Dockerfile, with the files of want.Tree.
func (d *driver) runBuild(
	ctx context.Context, text []byte, want runtime.ImageRequest, report func(runtime.Progress),
) (string, error) {
	t, err := d.describe(ctx)
	if err != nil {
		return "", err
	}
	file, err := dockerfile.Parse(text)
	if err != nil { // The engine is the judge: its parser may be of another age, or another front end's.
		file = &dockerfile.File{}
	}
	if err := t.checkDockerfile(file); err != nil {
		return "", err
	}
	if err := checkTarget(file, want.Inputs.Build.Target); err != nil {
		return "", err
	}

	args := d.buildArgs(file, want, report)
	job := buildJob{ImageRequest: want, dockerfile: text, passwords: maskPasswords(args)}
	job.options = build.ImageBuildOptions{BuildArgs: args, Target: want.Inputs.Build.Target}
	job.report = func(p runtime.Progress) {
		p.Message = job.passwords.Replace(p.Message)
		report(p)
	}

	builder := d.buildWithBuildKit
	if t.podman() {
		builder, job.options.Target = d.buildWithPodman, asSpelled(file, job.options.Target)
	}
	id, err := builder(ctx, job)
	if lostCachedImage(err) {
		id, err = builder(ctx, job)
	}
	if err == nil && id == "" {
		err = errors.New("the engine finished the build but did not report an image")
	}
	return id, err
}

// failure adds the end of a build's output to its error, if it has one.
func (j buildJob) failure(err error, tail []string) error {
	if err == nil || len(tail) == 0 {
		return err
	}
	for i, line := range tail {
		tail[i] = j.passwords.Replace(line)
	}
	return &stepError{err, tail}
}

// explainBuild gives a failed build its remedy. Engines report the cause only as text.
func (d *driver) explainBuild(err error, want runtime.ImageRequest) error {
	if _, explained := errors.AsType[*runtime.Error](err); explained {
		return err
	}
	cause := err
	if step, ok := errors.AsType[*stepError](err); ok {
		cause = step.cause
	}
	says := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(cause.Error()) }

	fix := "correct " + want.Source.Dockerfile
	helper, helperFailed := errors.AsType[*helperError](err)
	switch {
	case says(`did not complete successfully|executor failed running|while running runtime`):
		// The error quotes a step's command, whose words say nothing about the cause.
	case helperFailed:
		fix = helper.advice()
	case says(`(?i)unknown flag|only supports the|unsupported mount type|invalid mount type`):
		fix += ", or use a newer engine if it knows that option"
	case says(`\b(COPY|ADD)\b|failed to compute cache key`):
		err = fmt.Errorf("%w (the build context was %s)", err, want.Source.Context)
		fix = cmp.Or(d.baseImageAdvice(cause), fix+", or name the folder that has the files with --context")
	default:
		fix = cmp.Or(d.baseImageAdvice(cause), fix)
	}
	return runtime.BuildFailed.Because(err).WithFix(fix)
}

// withoutStepOutput returns the text of an error without the output of a build's steps, which may say anything.
func withoutStepOutput(err error) string {
	if step, ok := errors.AsType[*stepError](err); ok {
		err = step.cause
	}
	return err.Error()
}
