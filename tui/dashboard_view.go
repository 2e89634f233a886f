package tui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"berth/onboard/fault"
	"berth/onboard/messaging"
	"berth/onboard/remedy"
	"berth/onboard/report"
)

func (m *board) View() string {
	var lines []string
	for _, row := range m.screen() {
		lines = append(lines, " "+row.draw(m.inner()))
	}
	return strings.Join(lines, "\n")
}

func (m *board) screen() []boardRow {
	if m.height == 0 {
		return nil
	}
	foot := append(m.notice(), m.help())
	foot = foot[max(0, len(foot)-m.height/2):]
	room := m.height - len(foot)
	rows := m.body(room)
	rows = append(rows, make([]boardRow, max(0, room-len(rows)))...)[:room]
	return append(rows, foot...)
}

// inner is the width inside the margins.
func (m *board) inner() int { return max(0, m.width-2) }

// roomy says whether there are lines to spare for a title and for gaps.
func (m *board) roomy() bool { return m.height >= 12 }

func (m *board) listHeight() int { return min(len(m.list.sandboxes), max(1, m.height/4-1)) }

// body gives the list and the selected sandbox what they need, and shares the rest between its requests and its log.
func (m *board) body(room int) (rows []boardRow) {
	c := m.colours
	if m.roomy() {
		rows = []boardRow{m.title(), nil}
	}
	switch {
	case !m.loaded:
		return append(rows, boardRow{{c.faint, "Checking the sandboxes…"}})
	case m.list.err != nil:
		rows = append(rows, m.failure(remedy.Explain(m.list.err, "", "list"))...)
	case len(m.list.sandboxes) == 0:
		return append(rows, boardRow{{"",
			"There are no sandboxes yet. Create one with this command, and it will appear here:"}},
			nil, boardRow{{c.accent, "  berth onboard"}})
	}
	if len(m.list.sandboxes) == 0 {
		return rows
	}
	rows = slices.Concat(rows, m.sandboxes(), m.heading(m.selected().Name, ""), m.details(), m.denials())
	requests, total := m.requests()
	log, above := m.logLines(), m.heading("Requests", total)
	spare := room - len(rows) - 2*len(above)
	if m.roomy() && len(m.notice()) == 0 {
		spare-- // a gap above the keys
	}
	if spare < 3 { // too little for both
		spare += len(above)
		if spare < 2 {
			return rows
		}
		return slices.Concat(rows, above, requests[:min(len(requests), spare)])
	}
	shown := min(len(requests), max(2, spare-min(len(log), spare/3)))
	return slices.Concat(rows, above, requests[:shown], m.heading("Log", ""), log[max(0, len(log)-(spare-shown)):])
}

func (m *board) title() boardRow {
	counts := map[report.Status]int{}
	for _, r := range m.list.sandboxes {
		counts[r.Status]++
	}
	row := boardRow{{m.colours.bold, "Berth"}}
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		row = append(row, boardCell{m.health(status).style, fmt.Sprintf("   %d %s", counts[status], status)})
	}
	if all := len(m.list.sandboxes); all > m.listHeight() {
		row = append(row, boardCell{m.colours.faint, fmt.Sprintf("   (%d of %d)", m.cursor+1, all)})
	}
	return row
}

func (m *board) health(status report.Status) boardCell {
	c := m.colours
	switch status {
	case report.StatusReady:
		return boardCell{c.good, "● " + string(status)}
	case report.StatusStopped:
		return boardCell{c.faint, "○ " + string(status)}
	case report.StatusDegraded, report.StatusUnfinished, report.StatusPaused:
		return boardCell{c.warn, "! " + string(status)}
	default:
		return boardCell{c.bad, "✗ " + string(status)}
	}
}

func (m *board) columns(names ...string) (row boardRow) {
	for _, name := range names {
		row = append(row, boardCell{m.colours.faint, name})
	}
	return row
}

func (m *board) sandboxes() []boardRow {
	rows := []boardRow{m.columns("NAME", "STATUS", "RUNTIME", "AGENT", "MODEL")}
	for _, r := range m.list.sandboxes {
		health := m.health(r.Status)
		if doing, _, _ := strings.Cut(m.busy[r.Name], ":"); doing != "" {
			health = boardCell{m.colours.accent, "… " + doing}
		}
		rows = append(rows, boardRow{{"", r.Name}, health, {"", cmp.Or(r.Sandbox.Runtime, "-")},
			{"", cmp.Or(r.Sandbox.Agent, "-")}, {"", model(r.Route)}})
	}
	for i := range boardTable(rows, max(13, m.inner()/3)) {
		mark := boardCell{m.colours.accent, "  "}
		if i == m.cursor+1 {
			mark.text, rows[i][0].style = "❯ ", m.colours.bold
		}
		rows[i] = slices.Insert(rows[i], 0, mark)
	}
	height := m.listHeight()
	first := 1 + max(0, min(m.cursor-height/2, len(m.list.sandboxes)-height))
	if !m.roomy() {
		return rows[first : first+height]
	}
	return slices.Concat(rows[:1], rows[first:first+height])
}

func (m *board) heading(title, note string) []boardRow {
	title = line(title) + " "
	if note != "" {
		note = " " + note
	}
	rule := strings.Repeat("─", max(0, m.inner()-ansi.StringWidth(title+note)))
	row := boardRow{{m.colours.bold, title}, {m.colours.faint, rule + note}}
	if !m.roomy() {
		return []boardRow{row}
	}
	return []boardRow{nil, row}
}

func (m *board) field(label string, s style, text string) []boardRow {
	return boardWrap(boardCell{m.colours.faint, fmt.Sprintf("%-10s", label)}, boardCell{s, text}, m.inner(),
		max(1, m.height/8))
}

func (m *board) details() (rows []boardRow) {
	r := m.selected()
	if r.Route.Provider != "" {
		rows = m.field("route", "", routeAt(r.Route))
	}
	for _, route := range r.Fallbacks {
		rows = append(rows, m.field("fallback", "", routeAt(route))...)
	}
	if r.Usage != nil {
		rows = append(rows, m.field("usage", "", r.Usage.String())...)
	}
	if r.Budget != nil {
		var s style
		if r.Budget.Spent {
			s = m.colours.warn
		}
		rows = append(rows, m.field("budget", s, r.Budget.String())...)
	}
	if r.Repo.Dir != "" {
		rows = append(rows, m.field("repo", "", clone(r.Repo))...)
	}
	for _, c := range r.Credentials {
		rows = append(rows, m.field("token", "", credentialUse(c))...)
	}
	if len(r.Interfaces) > 0 {
		rows = append(rows, m.field("interface", "", r.DescribeInterfaces())...)
	}
	for _, service := range r.Services {
		var s style
		if service.IsFailing() {
			s = m.colours.warn
		}
		rows = append(rows, m.field("service", s, service.String())...)
	}
	for _, c := range r.Channels {
		var s style
		if c.Status != messaging.Connected && r.Status != report.StatusStopped {
			s = m.colours.warn
		}
		rows = append(rows, m.field(c.Name, s, channel(c))...)
	}
	if len(r.Channels) == 0 {
		rows = append(rows, m.field("channels", "", "none")...)
	}
	// Hide the error while an action runs: the sandbox would report that action as unfinished work.
	if failure := cmp.Or(m.notices[r.Name].failure, r.Error); failure != nil && m.busy[r.Name] == "" {
		rows = append(rows, m.failure(failure)...)
	}
	return rows
}

func (m *board) failure(f *fault.Failure) []boardRow {
	rows, run := m.field("problem", m.colours.bad, f.MessageWithoutName(m.selected().Name)), "run"
	if f.Remedy.First != "" {
		rows, run = append(rows, m.field("fix", "", f.Remedy.First)...), "then"
	}
	if len(f.Remedy.Command) > 0 {
		rows = append(rows, m.field(run, m.colours.accent, fault.Quote(f.Remedy.Command...))...)
	}
	if or := f.Remedy.Or; or != nil {
		rows = slices.Concat(rows, m.field("or", "", or.First+":"),
			m.field("", m.colours.accent, fault.Quote(or.Command...)))
	}
	return rows
}

// notice draws the progress or outcome of the selected sandbox's action. If it has none, it draws another's outcome.
func (m *board) notice() []boardRow {
	c, name := m.colours, m.selected().Name
	say := func(s style, mark, text string) []boardRow {
		return boardWrap(boardCell{s, mark + " "}, boardCell{s, text}, m.inner(), max(1, m.height/8))
	}
	if _, has := m.notices[name]; !has && m.busy[name] == "" && len(m.notices) > 0 {
		name = slices.Min(slices.Collect(maps.Keys(m.notices)))
	}
	n, has := m.notices[name]
	switch {
	case m.leaving && len(m.busy) > 0:
		return say(c.warn, "…", "Leaving when the work is done. Ctrl-C interrupts it, which is safe.")
	case m.busy[name] != "":
		return []boardRow{{{c.accent, "… " + name + " is " + m.busy[name]}}}
	case n.failed:
		return say(c.bad, "✗", n.text)
	case has:
		return say(c.good, "✓", n.text)
	}
	return nil
}

func (m *board) help() (row boardRow) {
	keys := [][2]string{{"↑↓", "select"}, {"enter", "connect"}, {"s", "start"}, {"x", "stop"}, {"r", "resume"},
		{"q", "quit"}}
	const needs = 64
	if len(m.list.sandboxes) == 0 {
		keys = keys[len(keys)-1:]
	} else if m.inner() < needs { // Put "quit" first, so that a narrow terminal still shows it.
		slices.Reverse(keys)
	}
	for _, key := range keys {
		row = append(row, boardCell{m.colours.accent, key[0]}, boardCell{m.colours.faint, " " + key[1]},
			boardCell{"", "   "})
	}
	return row[:len(row)-1]
}
