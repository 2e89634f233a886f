package tui

import (
	"fmt"
	"io"
	"time"

	"berth/onboard/manage"
)

// Sessions writes a line for each session.
func Sessions(w io.Writer, reports []manage.SessionReport) {
	if len(reports) == 0 {
		fmt.Fprintln(w, "There is no such session.")
		return
	}
	rows := [][]string{{"SESSION", "STATE", "ATTEMPTS", "STARTED"}}
	for _, r := range reports {
		rows = append(rows, []string{r.ID, r.State, fmt.Sprint(r.Attempts), clock(r.Started, time.DateTime)})
	}
	table(w, rows)
}

// Timeline writes what happened in one session.
func Timeline(w io.Writer, r manage.SessionReport) {
	fmt.Fprintf(w, "%s: %s, started %s\n\n", line(r.ID), r.State, clock(r.Started, time.DateTime))
	var rows [][]string
	for _, m := range r.Timeline {
		rows = append(rows, []string{clock(m.Time, "15:04:05.000"), m.What, m.Text})
	}
	table(w, rows)
	printProblem(w, r.Error)
}
