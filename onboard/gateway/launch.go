package gateway

import (
	"context"
	"errors"
	"io"
	"os"

	"berth/runtime/detach"
)

// Start launches the gateway unless it runs. self is the path of Berth's own program.
func (h Handle) Start(self string) error {
	return h.StartBeside(context.Background(), self, func() error { return nil })
}

// StartBeside lets the gateway load while startSandbox is at work. Its cue to dial
// is the end of a pipe, which comes however its caller ends.
func (h Handle) StartBeside(ctx context.Context, self string, startSandbox func() error) error {
	cue, give, err := os.Pipe()
	if err != nil {
		return err
	}
	defer give.Close()
	err = h.Process.Start(detach.Command{Args: []string{self, "gateway", h.home.Dir(), h.ref.Name, h.ref.ID}, Listen: true, Files: []*os.File{cue}})
	if cue.Close(); err != nil {
		return err
	}
	if err := startSandbox(); err != nil {
		return errors.Join(err, h.Stop(context.WithoutCancel(ctx)))
	}
	return nil
}

// awaitCue is the gateway's side of StartBeside.
func awaitCue(ctx context.Context) {
	given := make(chan struct{})
	go func() {
		defer close(given)
		cue := os.NewFile(detach.FirstFD, "cue")
		defer cue.Close()
		_, _ = io.Copy(io.Discard, cue)
	}()
	select {
	case <-given:
	case <-ctx.Done():
	}
}
