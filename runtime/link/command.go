package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/crypto/ssh"
)

// A Command is a program to run in the sandbox. No shell reads its words.
type Command struct {
	Argv           []string          // empty for the user's shell
	Env            map[string]string // over the variables of the setup
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Terminal       *Terminal
	Signals        <-chan ssh.Signal
}

// A Terminal gives a command a pseudo-terminal.
type Terminal struct {
	Abilities
	Size    Size
	Resizes <-chan Size
}

// A Size is that of a terminal, in characters.
type Size struct{ Columns, Rows int }

// ErrLost says that the sandbox or its gateway went away under a command.
var ErrLost = errors.New("the connection to the sandbox was lost while the command ran")

// maxArgv keeps a command's words within one SSH packet.
const maxArgv = 200 << 10

// joinArgv returns a command's words as they travel.
func joinArgv(words []string) (string, error) {
	argv := strings.Join(words, "\x00")
	if len(argv) > maxArgv {
		return "", fmt.Errorf("the command line is longer than the limit of %d KiB", maxArgv>>10)
	}
	return argv, nil
}

// Run runs a command and returns its status: 128 plus the number for a signal,
// 127 if there is no such program. If ctx ends first, the guest ends the command.
func (c *Client) Run(ctx context.Context, cmd Command) (int, error) {
	argv, err := joinArgv(cmd.Argv)
	if err != nil {
		return 0, err
	}
	if cmd.Terminal != nil {
		c.describe(ctx, *cmd.Terminal)
	}

	var session *ssh.Session
	err = bounded(ctx, c, func() (err error) {
		if session, err = c.ssh.NewSession(); err != nil {
			return err
		}
		session.Stdin, session.Stdout, session.Stderr = cmd.Stdin, cmd.Stdout, cmd.Stderr
		if t := cmd.Terminal; t != nil {
			err = session.RequestPty(t.Type, t.Size.Rows, t.Size.Columns, nil)
			if err == nil && t.ColorTerm != "" {
				_ = session.Setenv("COLORTERM", t.ColorTerm) // The command runs without it too.
			}
		}
		for name, value := range cmd.Env {
			_ = session.Setenv(name, value) // An older guest runs the command without it.
		}
		if err == nil && len(cmd.Argv) > 0 {
			_, err = session.SendRequest(RequestArgv, false, []byte(argv))
		}
		if err != nil {
			return err
		}
		return session.Shell()
	})
	if session != nil {
		defer session.Close()
	}
	if err != nil {
		return 0, fmt.Errorf("start a command in the sandbox: %w", err)
	}
	return supervise(ctx, session, cmd)
}

func supervise(ctx context.Context, session *ssh.Session, cmd Command) (int, error) {
	var resizes <-chan Size
	if cmd.Terminal != nil {
		resizes = cmd.Terminal.Resizes
	}
	done := make(chan error, 1)
	go func() { done <- session.Wait() }()
	for {
		select {
		case size := <-resizes:
			_ = session.WindowChange(size.Rows, size.Columns)
		case signal := <-cmd.Signals:
			_ = session.Signal(signal)
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case err := <-done:
			if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
				return exit.ExitStatus() & 0xff, nil
			}
			if _, ok := errors.AsType[*ssh.ExitMissingError](err); ok {
				return 0, ErrLost
			}
			// A command may end without reading its input.
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return 0, err
		}
	}
}
