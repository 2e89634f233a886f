package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"berth/onboard/fault"
	"berth/onboard/prose"
	"berth/onboard/report"
	"berth/tui"
)

func (a *app) printJSON(value any) { writeJSON(a.stdout, value, "  ") }

// writeJSON escapes the control characters that JSON allows in a string, since a terminal obeys them too.
func writeJSON(w io.Writer, value any, indent string) {
	var encoded strings.Builder
	enc := json.NewEncoder(&encoded)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", indent)
	_ = enc.Encode(value)
	_, _ = io.WriteString(w, prose.Escape(encoded.String()))
}

type sandboxList struct {
	Sandboxes []report.Result `json:"sandboxes"`
}

// conclude prints the results of a command that changes sandboxes, and returns the first failure's exit status.
func (a *app) conclude(results []report.Result, show func(report.Result)) error {
	var status error
	for _, result := range results {
		failure := result.Error
		switch {
		case failure != nil && failure.Exit == 0: // The command did its work, and the sandbox is still not ready.
			if !a.json {
				show(result)
			}
			tui.Failure(a.stderr, failure)
		case failure != nil:
			tui.Failure(a.stderr, failure)
			if status == nil {
				status = exitStatus(failure.Exit)
			}
		case !a.json:
			show(result)
		}
	}
	switch {
	case a.json && a.all:
		a.printJSON(sandboxList{append([]report.Result{}, results...)})
	case a.json:
		a.printJSON(results[0])
	case len(results) == 0:
		fmt.Fprintln(a.stdout, "There are no sandboxes.")
	}
	return status
}

// failUnlessMissing handles an error of a read-only command. A missing sandbox is printed, but the exit status is 0.
func (a *app) failUnlessMissing(name string, failure *fault.Failure) error {
	if !failure.HasCode(fault.CodeNoSuchSandbox) {
		return failure
	}
	tui.Failure(a.stderr, failure)
	if a.json {
		a.printJSON(report.Result{Name: name, Status: report.StatusMissing, Error: failure})
	}
	return nil
}

// failPlainly ends a hidden command with a bare error message. The Berth process that ran it adds the remedy.
func (a *app) failPlainly(err error) error {
	if err == nil {
		return nil
	}
	fmt.Fprintln(a.stderr, err)
	return exitStatus(1)
}
