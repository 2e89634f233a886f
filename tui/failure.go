package tui

import (
	"fmt"
	"io"

	"berth/onboard/fault"
)

// Failure prints an error and its remedy.
func Failure(w io.Writer, f *fault.Failure) {
	fmt.Fprintf(w, "berth: %s\n", line(f.Message))
	printRemedy(w, f.Remedy)
}

func printRemedy(w io.Writer, r fault.Remedy) {
	command := Clean(fault.Quote(r.Command...))
	switch {
	case r.First != "":
		fmt.Fprintf(w, "  fix: %s\n  then: %s\n", line(r.First), command)
	case command != "":
		fmt.Fprintf(w, "  run:  %s\n", command)
	}
	if r.Or != nil {
		fmt.Fprintf(w, "  or, %s:\n        %s\n", line(r.Or.First), Clean(fault.Quote(r.Or.Command...)))
	}
}

// printProblem ends a report with what is wrong, if anything is.
func printProblem(w io.Writer, f *fault.Failure) {
	if f != nil {
		fmt.Fprintf(w, "\n%s\n", line(f.Message))
		printRemedy(w, f.Remedy)
	}
}

// Warnings prints a line for each warning.
func Warnings(w io.Writer, warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(w, "warning:", line(warning))
	}
}
