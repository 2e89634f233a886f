package tui

import (
	"fmt"
	"io"

	"github.com/docker/go-units"

	"berth/onboard/prose"
	"berth/onboard/report"
)

// Plain returns a sink that writes a line for each event, with no cursor movement.
func Plain(w io.Writer) report.Sink {
	tenth := int64(-1)
	return func(e report.Event) {
		switch e.Kind {
		case report.StepDone:
			fmt.Fprintf(w, "%-10s %-9s %s (%s)\n", e.Step, e.Action, line(e.Message), prose.Millis(e.Millis))
		case report.Warning:
			Warnings(w, e.Message)
		case report.Progress:
			if e.Total <= 0 {
				fmt.Fprintf(w, "%-10s %-9s %s\n", e.Step, "...", line(e.Message))
			} else if now := 10 * e.Current / e.Total; now != tenth {
				tenth = now
				fmt.Fprintf(w, "%-10s %-9s %s: %s of %s\n", e.Step, "...", line(e.Message),
					units.HumanSize(float64(e.Current)), units.HumanSize(float64(e.Total)))
			}
		case report.StepStarted, report.Finished:
		}
	}
}
