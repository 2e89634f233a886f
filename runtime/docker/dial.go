package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"berth/runtime"
	"berth/runtime/guest"
	"berth/runtime/link"
)

// handOverUser is not the workloads' user. The link ends with the process that
// handed it over, which their `kill -1` or `pkill` must therefore not reach.
const handOverUser = "65533:65533"

func (d *driver) Dial(ctx context.Context, ref runtime.Ref) (stream io.ReadWriteCloser, err error) {
	err = d.call(ctx, changePatience, func(ctx context.Context) error {
		exec, err := d.api.ContainerExecCreate(ctx, containerName(ref), container.ExecOptions{User: handOverUser,
			Cmd: []string{runtime.GuestPath, "guest", guest.ModeHandOver}, AttachStdin: true, AttachStdout: true, AttachStderr: true})
		if err != nil {
			return runtime.StartFailed.Because(errors.Join(err, d.lastWords(ctx, ref)))
		}
		attached, err := hijack(ctx, func() (hijacked, error) {
			return d.api.ContainerExecAttach(ctx, exec.ID, container.ExecAttachOptions{})
		})
		if err == nil {
			stream = demultiplex(attached, io.Discard)
		}
		return err
	})
	return stream, err
}

type hijacked = types.HijackedResponse

// hijack gives up with ctx, which the client's own handshake does not.
func hijack(ctx context.Context, attach func() (hijacked, error)) (hijacked, error) {
	type outcome struct {
		attached hijacked
		err      error
	}
	done := make(chan outcome)
	go func() {
		attached, err := attach()
		select {
		case done <- outcome{attached, err}:
		case <-ctx.Done():
			if err == nil {
				attached.Close()
			}
		}
	}()
	select {
	case o := <-done:
		return o.attached, o.err
	case <-ctx.Done():
		return hijacked{}, ctx.Err()
	}
}

func demultiplex(attached hijacked, stderr io.Writer) execStream {
	output, stdout := io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(stdout, stderr, attached.Reader)
		stdout.CloseWithError(err)
	}()
	return execStream{output, attached}
}

type execStream struct {
	*io.PipeReader
	attached hijacked
}

func (s execStream) Write(p []byte) (int, error) { return s.attached.Conn.Write(p) }

func (s execStream) Close() error {
	s.attached.Close()
	return s.PipeReader.Close()
}

// lastWords returns what a guest that has died printed, if anything.
func (d *driver) lastWords(ctx context.Context, ref runtime.Ref) error {
	logs, err := d.api.ContainerLogs(ctx, containerName(ref), container.LogsOptions{ShowStderr: true, ShowStdout: true, Tail: "10"})
	if err != nil {
		return nil // the caller has the failure that matters
	}
	defer logs.Close()
	text := &link.Capture{Limit: 2000}
	if _, _ = stdcopy.StdCopy(text, text, logs); text.String() == "" {
		return nil
	}
	return fmt.Errorf("the guest said: %s", strings.TrimSpace(text.String()))
}
