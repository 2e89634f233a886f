package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/docker/go-units"

	"berth/onboard/prose"
	"berth/onboard/report"
)

// watch shows live progress while work runs, and returns a summary to print afterwards. It reads no keys.
func (t Terminal) watch(ctx context.Context, work func(report.Sink)) string {
	if isDumb(t.Getenv) {
		work(Plain(t.Out))
		return ""
	}
	m := &progress{canvas: newCanvas(t)}
	follow(ctx, t, m, m.note, func(send func(report.Event)) { work(send) })
	return m.summary()
}

// progress is the model of a run.
type progress struct {
	canvas
	past  []report.Event // steps that are done, and warnings
	step  report.Event   // the event that started the running step, if any
	bar   report.Event
	tail  []string
	wiped bool
	// paused is set if the run ended in a way that a resume simply goes on from, such as Ctrl-C.
	paused bool
}

const tailLines = 6

// Update takes an event, a new size or a tick.
func (m *progress) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case wipe:
		m.wiped = true
	case report.Event:
		m.note(msg)
	}
	return m, m.update(msg)
}

func (m *progress) note(e report.Event) {
	switch e.Kind {
	case report.StepStarted:
		m.step = e
	case report.StepDone:
		m.past, m.step, m.bar, m.tail = append(m.past, e), report.Event{}, report.Event{}, nil
	case report.Warning:
		m.past = append(m.past, e)
	case report.Progress:
		if e.Total > 0 {
			m.bar = e
			return
		}
		if m.bar.Current >= m.bar.Total {
			m.bar = report.Event{}
		}
		for one := range strings.Lines(e.Message) {
			one = line(one)
			if one != "" {
				m.tail = append(m.tail, one)
			}
		}
		m.tail = m.tail[max(len(m.tail)-tailLines, 0):]
	case report.Finished:
		m.paused = e.Result.Status == report.StatusUnfinished || e.Result.Status == report.StatusPaused
	}
}

// View shows the latest lines that fit.
func (m *progress) View() string {
	if m.wiped || !m.slow() {
		return ""
	}
	lines := m.history()
	if m.step.Kind != "" {
		lines = append(lines, m.current(m.spinner())...)
	} else if len(lines) == 0 {
		lines = []string{m.spinner() + " Looking at this machine…"}
	}
	return m.lastLines(lines)
}

// summary lists the finished steps, and the last output of a step that did not finish.
func (m *progress) summary() string {
	lines := m.history()
	if m.step.Kind != "" {
		mark := m.bad.paint("✗")
		if m.paused {
			mark = m.warn.paint("‖")
		}
		lines = append(lines, m.current(mark)...)
	}
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n\n"
}

func (m *progress) heading(mark string, e report.Event, millis int64) string {
	return mark + " " + pad(string(e.Step), 10) + m.faint.paint(fmt.Sprintf("%7s", prose.Millis(millis)))
}

func (m *progress) history() (lines []string) {
	for _, e := range m.past {
		if e.Kind == report.Warning {
			lines = append(lines, m.wrap(m.warn, "warning: ", e.Message)...)
			continue
		}
		heading := m.heading(m.good.paint("✓"), e, e.Millis)
		indent := ansi.StringWidth(heading) + 2
		for _, one := range fold(string(e.Action)+": "+line(e.Message), max(m.inner()-indent, 20)) {
			lines, heading = append(lines, pad(heading, indent)+one), ""
		}
	}
	return lines
}

func (m *progress) current(mark string) []string {
	lines := []string{m.heading(mark, m.step, time.Since(m.step.Time).Milliseconds())}
	for _, one := range m.tail {
		lines = append(lines, m.faint.paint(fit("  │ "+one, m.inner())))
	}
	if m.bar.Total <= 0 {
		return lines
	}
	share, cells := min(max(float64(m.bar.Current)/float64(m.bar.Total), 0), 1), max(min(m.inner()-32, 40), 4)
	return slices.Concat(lines, []string{
		fit("  "+line(m.bar.Message), m.inner()),
		fmt.Sprintf("  %s %3d%%  %s of %s", m.meter(share, cells),
			int(100*share), units.HumanSize(float64(m.bar.Current)), units.HumanSize(float64(m.bar.Total))),
	})
}
