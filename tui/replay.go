package tui

import (
	"fmt"
	"io"
	"strings"

	"berth/onboard/fault"
	"berth/onboard/prose"
	"berth/onboard/replay"
	"berth/onboard/tape"
)

// Recorded says where a turn's tape is.
func Recorded(w io.Writer, r replay.Recording) {
	fmt.Fprintf(w, "Recorded %s, plan %.19s. To run it again: %s\n", prose.Count(r.Exchanges, "exchange"), r.Plan,
		line(fault.Quote("berth", "replay", r.Tape)))
}

// RecordedFailure says where a failed turn's tape is.
func RecordedFailure(w io.Writer, r replay.Recording) {
	fmt.Fprintf(w, "Recorded %s of the failed turn. To read it: %s\n", prose.Count(r.Exchanges, "exchange"),
		line(fault.Quote("berth", "replay", r.Tape, "--show")))
}

// Transcript prints a recorded turn. Its text is indented, so that none of it can pass for a heading.
func Transcript(w io.Writer, t tape.Transcript) {
	section := func(heading, text string) {
		fmt.Fprintf(w, "\n%s:\n", line(heading))
		for each := range strings.Lines(strings.TrimRight(Clean(text), "\n")) {
			fmt.Fprintf(w, "  %s\n", strings.TrimSuffix(each, "\n"))
		}
	}

	fmt.Fprintf(w, "%s with %s, %s\n", line(t.Agent), line(t.Model), prose.Count(t.Exchanges, "exchange"))
	section("prompt", t.Prompt)
	for _, step := range t.Steps {
		section(string(step.Kind)+" "+step.Tool, step.Text)
	}
	if t.Failure != "" {
		section("failed", t.Failure)
	}
}

// Replayed prints a replay's verdict, and the difference if there is one.
func Replayed(w io.Writer, r replay.Replayed) {
	d := r.Divergence
	if d == nil {
		exchanges := prose.Count(r.Exchanges, "exchange")
		if r.CutShort {
			fmt.Fprintf(w, "%s: as recorded for %s, where the tape ends; no file was compared\n", r.Verdict, exchanges)
		} else {
			fmt.Fprintf(w, "%s: %s and %s are as recorded\n", r.Verdict, exchanges, prose.Count(r.Files, "file"))
		}
		if r.Failure != "" {
			fmt.Fprintf(w, "The recorded turn failed: %s\n", line(r.Failure))
		}
		return
	}
	fmt.Fprintf(w, "%s: %s\n", r.Verdict, line(d.Message))
	if d.Call != "" {
		fmt.Fprintf(w, "call: %s\n", line(d.Call))
	}
	// Escape control characters instead of dropping them, because they may be the only difference.
	for text := range strings.Lines(d.Diff) {
		fmt.Fprintln(w, prose.Escape(strings.TrimSuffix(text, "\n")))
	}
}
