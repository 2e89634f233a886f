package tui

import "golang.org/x/sys/unix"

const (
	getModes, setModes = unix.TCGETS, unix.TCSETS
	noCharacter        = 0 // _POSIX_VDISABLE
)
