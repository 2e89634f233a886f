package tui

import (
	"fmt"
	"io"

	"berth/onboard/keepalive"
)

// Autostart prints whether the autostart service is enabled and running.
func Autostart(w io.Writer, state keepalive.State) {
	switch {
	case state.Enabled:
		fmt.Fprintf(w, "Autostart is on, through %s.\n  file  %s\n  log   %s\n", state.Manager, Clean(state.File),
			Clean(state.Logs))
	case state.Running:
		fmt.Fprintln(w, "Autostart is off, but `berth autostart run` is running.")
	default:
		fmt.Fprintln(w, "Autostart is off.")
	}
	Warnings(w, state.Warnings...)
}
