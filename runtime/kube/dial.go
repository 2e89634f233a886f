package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"berth/runtime"
	"berth/runtime/guest"
	"berth/runtime/kube/api"
	"berth/runtime/link"
)

// Dial waits for a pod that the cluster is making again. It also waits for the guest's greeting, for up to
// stuckTimeout: a busy node is slow to start an exec, and the caller would take that for the guest's silence.
func (d *driver) Dial(ctx context.Context, ref runtime.Ref) (io.ReadWriteCloser, error) {
	for retried := false; ; retried = true {
		pod, err := d.awaitSandbox(ctx, ref)
		if err != nil {
			return nil, err
		}

		stream := d.exec(ctx, pod.Name, guestContainer, runtime.GuestPath, "guest", guest.ModeHandOver)
		select {
		case err = <-stream.began:
		case <-time.After(d.stuckTimeout):
		case <-ctx.Done():
			stream.Close()
			return nil, context.Cause(ctx)
		}
		if retried || !errors.Is(err, runtime.StartFailed) || !d.guestWasGone(ctx, pod) {
			return stream, nil
		}
		stream.Close()
	}
}

// guestWasGone waits to hear that the guest of a pod has ended. A pod's status calls it running for a while after.
func (d *driver) guestWasGone(ctx context.Context, known api.Pod) bool {
	ctx, cancel := context.WithTimeout(ctx, d.stuckTimeout)
	defer cancel()
	_, err := d.api.Pods().Await(ctx, known.Name, func(pod *api.Pod) (bool, error) {
		if pod == nil || pod.Deleting() {
			return true, nil
		}
		now := statusOf(*pod, guestContainer)
		return now.State.Running == nil || now.ContainerID != statusOf(known, guestContainer).ContainerID, nil
	})
	return err == nil
}

// Attach is Dial, since no Start is fresh.
func (d *driver) Attach(ctx context.Context, ref runtime.Ref, _ io.Writer) (io.ReadWriteCloser, error) {
	return d.Dial(ctx, ref)
}

// exec returns the stdin and stdout of a command, which outlast ctx. If it fails, reading and writing say why.
func (d *driver) exec(ctx context.Context, pod, container string, command ...string) execStream {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	began := make(chan error, 1)
	var first sync.Once
	announce := func(err error) { first.Do(func() { began <- err }) }
	go func() {
		defer cancel()
		said := &link.Capture{Limit: 2000}
		err := d.api.Exec(ctx, pod, container, command,
			api.Streams{Stdin: stdin, Stdout: announcingWriter{stdout, announce}, Stderr: said})
		if _, exited := errors.AsType[*api.ExitError](err); exited {
			err = runtime.StartFailed.Because(fmt.Errorf("%w: %s", err, strings.TrimSpace(said.String())))
		}
		announce(explain(err))
		stdout.CloseWithError(explain(err))
		stdin.CloseWithError(explain(err))
	}()
	return execStream{output, input, began, cancel}
}

// An announcingWriter calls announce before each write.
type announcingWriter struct {
	io.Writer
	announce func(error)
}

func (w announcingWriter) Write(p []byte) (int, error) {
	w.announce(nil)
	return w.Writer.Write(p)
}

type execStream struct {
	output *io.PipeReader
	input  *io.PipeWriter
	began  <-chan error // gets nil at the command's first output, or how it ended without any
	hangUp context.CancelFunc
}

func (s execStream) Read(p []byte) (int, error)  { return s.output.Read(p) }
func (s execStream) Write(p []byte) (int, error) { return s.input.Write(p) }

func (s execStream) Close() error {
	defer s.hangUp()
	return errors.Join(s.input.Close(), s.output.Close())
}
