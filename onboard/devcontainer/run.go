package devcontainer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"berth/onboard/internal/bounded"
	"berth/registry"
	"berth/runtime/link"
)

// A CommandError is a command of the file that ran and failed, or did not end in time.
type CommandError struct {
	Name, Reason, Output string
	TimedOut             bool
}

func (e *CommandError) Error() string {
	text := fmt.Sprintf("the dev container's %s %s", e.Name, e.Reason)
	if e.Output != "" {
		text += ", and said: " + e.Output
	}
	return text
}

// A Runner runs a dev container's commands in a sandbox.
type Runner struct {
	Guest  *link.Client
	Folder string
	Mask   func(string) string // hides the secrets in what a command has printed
	// Finished records that a command has succeeded. It is called for one command at a time.
	Finished func(registry.Command) error
}

// RunStage runs commands side by side and waits for all, so that one failure does not cut the others short.
// A deadline of ctx is the commands' time limit.
func (r Runner) RunStage(ctx context.Context, stage []registry.Command) error {
	errs := make([]error, len(stage))
	var running sync.WaitGroup
	var recording sync.Mutex
	for i, command := range stage {
		running.Go(func() {
			errs[i] = r.run(ctx, command)
			if errs[i] == nil {
				recording.Lock()
				defer recording.Unlock()
				errs[i] = r.Finished(command)
			}
		})
	}
	running.Wait()
	return cmp.Or(errs...)
}

func (r Runner) run(ctx context.Context, command registry.Command) error {
	// Much more is kept than shown, so that the cut falls after the masking and cannot split a secret.
	const kept, shown = 128 << 10, 2 << 10
	output := &bounded.Tail{Limit: kept}
	inFolder := []string{"/bin/sh", "-c", `cd "$1" && shift && exec "$@"`, "sh", r.Folder}
	status, err := r.Guest.Run(ctx, link.Command{
		Argv: slices.Concat(inFolder, command.Argv), Stdout: output, Stderr: output,
	})

	said := &bounded.Tail{Limit: shown}
	fmt.Fprint(said, r.Mask(output.String()))
	switch {
	case err != nil && ctx.Err() == context.DeadlineExceeded:
		return &CommandError{Name: command.Name, Reason: "did not end in time", Output: said.String(), TimedOut: true}
	case err == nil && status != 0:
		return &CommandError{Name: command.Name, Reason: fmt.Sprint("ended with status ", status), Output: said.String()}
	}
	return err
}
