package tui

import (
	"fmt"
	"io"

	"berth/onboard"
)

// Diagnosis writes each check under its sandbox, with the remedy of each that is not well.
func Diagnosis(w io.Writer, d onboard.Diagnosis) {
	counts, heading := map[onboard.CheckStatus]int{}, "-"
	for _, c := range d.Checks {
		if counts[c.Status]++; c.Sandbox != heading {
			heading = c.Sandbox
			fmt.Fprintln(w, line(heading))
		}
		fmt.Fprintf(w, "  %-7s  %-11s  %s\n", c.Status, c.ID, line(c.Detail))
		const indent = "           "
		if c.Fixed != "" {
			fmt.Fprintf(w, "%sfixed: %s\n", indent, line(c.Fixed))
		}
		remedy(w, indent, c.Remedy)
	}
	fmt.Fprintf(w, "%d ok, %d to look at, %d failed, %d skipped\n",
		counts[onboard.CheckOK], counts[onboard.CheckWarn], counts[onboard.CheckFail], counts[onboard.CheckSkipped])
}
