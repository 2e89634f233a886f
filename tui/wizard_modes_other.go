//go:build !linux

package tui

import "golang.org/x/sys/unix"

const (
	getModes, setModes = unix.TIOCGETA, unix.TIOCSETA
	noCharacter        = 0xff // _POSIX_VDISABLE
)
