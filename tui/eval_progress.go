package tui

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"berth/onboard/eval/summary"
)

// PlainEval returns a sink that writes a line for each finished trial, with no cursor movement.
func PlainEval(w io.Writer) summary.Sink {
	var done, total int
	return func(e summary.Event) {
		switch e.Kind {
		case summary.Began:
			done, total = e.Done, e.Total
			fmt.Fprintf(w, "Trials to run: %d of %d\n", total-done, total)
		case summary.Finished:
			done++
			fmt.Fprintf(w, "[%d/%d] %-6s %s\n", done, total, e.Trial.Verdict, describeTrial(e.Trial))
		case summary.Warning:
			Warnings(w, e.Message)
		case summary.Working, summary.Dropped:
		}
	}
}

func describeTrial(t summary.Trial) string {
	if note := t.Note(); note != "" {
		return line(t.Label() + ": " + note)
	}
	return line(t.Label())
}

// WatchEval shows live progress while an eval runs, and leaves only its warnings behind. It reads no keys.
func (t Terminal) WatchEval(ctx context.Context, work func(summary.Sink)) {
	if isDumb(t.Getenv) {
		work(PlainEval(t.Out))
		return
	}
	m := &evalProgress{canvas: newCanvas(t)}
	follow(ctx, t, m, m.note, func(send func(summary.Event)) { work(send) })
	for _, warning := range m.warningLines() {
		fmt.Fprintln(t.Out, warning)
	}
}

// evalProgress is the model of a running eval.
type evalProgress struct {
	canvas
	total, earlier int
	tally          summary.Tally   // of this run
	recent         []summary.Trial // the last to finish
	running        []runningTrial
	warnings       []string
	wiped          bool
}

type runningTrial struct {
	label, doing string
	began        time.Time
}

// Update takes an event, a new size or a tick.
func (m *evalProgress) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case wipe:
		m.wiped = true
	case summary.Event:
		m.note(msg)
	}
	return m, m.update(msg)
}

func (m *evalProgress) note(e summary.Event) {
	label := e.Trial.Label()
	isThis := func(r runningTrial) bool { return r.label == label }
	switch e.Kind {
	case summary.Began:
		m.total, m.earlier = e.Total, e.Done
	case summary.Working:
		if i := slices.IndexFunc(m.running, isThis); i >= 0 {
			m.running[i].doing = e.Message
		} else {
			m.running = append(m.running, runningTrial{label, e.Message, time.Now()})
		}
	case summary.Finished:
		m.tally.Add(e.Trial.Verdict)
		m.recent = append(m.recent[max(len(m.recent)-tailLines+1, 0):], e.Trial)
		m.running = slices.DeleteFunc(m.running, isThis)
	case summary.Dropped:
		m.running = slices.DeleteFunc(m.running, isThis)
	case summary.Warning:
		m.warnings = append(m.warnings, e.Message)
	}
}

// View shows the latest lines that fit, with the count of trials last.
func (m *evalProgress) View() string {
	if m.wiped || !m.slow() {
		return ""
	}
	lines := m.warningLines()
	marks := map[summary.Verdict]string{
		summary.Passed: m.good.paint("✓ passed"),
		summary.Failed: m.bad.paint("✗ failed"),
		summary.Void:   m.warn.paint("- void  "),
	}
	for _, trial := range m.recent {
		lines = append(lines, marks[trial.Verdict]+"  "+describeTrial(trial))
	}
	for _, r := range m.running {
		lines = append(lines, fmt.Sprintf("%s %s %s: %s", m.spinner(),
			m.faint.paint(pad(time.Since(r.began).Truncate(time.Second).String(), 7)), line(r.label), line(r.doing)))
	}
	return m.lastLines(append(lines, m.count()))
}

func (m *evalProgress) count() string {
	if m.total == 0 {
		return m.spinner() + " Reading the tasks…"
	}
	done := m.earlier + m.tally.Counted() + m.tally.Void
	parts := []string{fmt.Sprintf("%d passed, %d failed, %d void", m.tally.Passed, m.tally.Failed, m.tally.Void)}
	if m.earlier > 0 {
		parts = append(parts, fmt.Sprintf("%d from before", m.earlier))
	}
	return fmt.Sprintf("%s %d/%d  %s", m.meter(float64(done)/float64(m.total), max(min(m.inner()-60, 40), 4)),
		done, m.total, strings.Join(parts, ", "))
}

func (m *evalProgress) warningLines() (lines []string) {
	for _, warning := range m.warnings {
		lines = append(lines, m.wrap(m.warn, "warning: ", warning)...)
	}
	return lines
}
