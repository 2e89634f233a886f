package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"berth/onboard/fault"
	"berth/runtime/link"
	"berth/tui"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// isInteractive reports whether a user is at the terminal to answer questions.
func (a *app) isInteractive() bool {
	return isTerminal(a.stdin) && isTerminal(a.stderr) && !inBackground(a.stdin)
}

// confirm returns an error unless a person says yes.
func (a *app) confirm(ctx context.Context, question string) error {
	if !isTerminal(a.stdin) {
		return fault.ErrNeedsConsent
	}
	agreed, err := tui.Confirm(ctx, a.stdin, a.stderr, question)
	if err == nil && !agreed {
		return fault.ErrDeclined
	}
	return err
}

// inBackground reports whether f is our terminal, and another job has it.
func inBackground(f *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground != syscall.Getpgrp()
}

// plainScreen undoes what a program that was cut off may have left on: the other
// screen, mouse reports, bracketed paste, a hidden cursor and colours.
const plainScreen = "\x1b[?1047l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\x1b[?25h\x1b[0m"

// takeTerminal puts our terminal in raw mode, so that the one inside does all the work.
func (a *app) takeTerminal(ctx context.Context) (terminal *link.Terminal, restore func(), err error) {
	fd := int(a.stdin.Fd())
	changes, resizes := make(chan os.Signal, 1), make(chan link.Size)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		for range changes {
			select {
			case resizes <- a.terminalSize():
			case <-ctx.Done():
				return
			}
		}
	}()
	before, err := term.MakeRaw(fd)
	return &link.Terminal{Abilities: link.AbilitiesOf(os.Getenv), Size: a.terminalSize(), Resizes: resizes},
		func() { _ = term.Restore(fd, before) }, err
}

func (a *app) terminalSize() link.Size {
	columns, rows, err := term.GetSize(int(a.stdin.Fd()))
	if err != nil || columns == 0 {
		return link.Size{Columns: 80, Rows: 24}
	}
	return link.Size{Columns: columns, Rows: rows}
}

// rawLines turns "\n" into "\r\n", as a raw terminal needs. It is for the guest's own messages,
// which do not pass through the sandbox's terminal.
type rawLines struct{ w io.Writer }

func (r rawLines) Write(p []byte) (int, error) {
	_, err := r.w.Write(bytes.ReplaceAll(p, []byte("\n"), []byte("\r\n")))
	return len(p), err
}
