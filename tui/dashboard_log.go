package tui

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"berth/onboard/gateway/logfile"
	"berth/onboard/prose"
)

// when formats a time as the time of day, or as the date if it is not today.
func (m *board) when(t time.Time) string {
	if clock(t, time.DateOnly) != clock(m.now, time.DateOnly) {
		return clock(t, "Jan 2")
	}
	return clock(t, time.TimeOnly)
}

// requests returns a table, newest first, and the sums of all that was read.
func (m *board) requests() (rows []boardRow, total string) {
	c := m.colours
	rows = []boardRow{m.columns("TIME", "STATUS", "LATENCY", "TOKENS IN", "OUT", "PATH", "MODEL")}
	var count, input, output int64
	for _, e := range slices.Backward(m.log.entries) {
		r := e.Request
		if r == nil {
			continue
		}
		count, input, output = count+1, input+r.Input, output+r.Output
		if len(rows) > m.height {
			continue
		}
		status, in, out := boardCell{c.good, strconv.Itoa(r.Status)}, "-", "-"
		switch {
		case r.HungUp:
			status = boardCell{c.warn, "hung up"}
		case r.Status >= http.StatusBadRequest || r.Problem != "":
			status.style = c.bad
		}
		if r.Input+r.Output > 0 {
			in, out = strconv.FormatInt(r.Input, 10), strconv.FormatInt(r.Output, 10)
		}
		rows = append(rows, boardRow{{c.faint, m.when(e.Time)}, status,
			{"", prose.Millis(int64(math.Round(r.LatencyMS)))}, {"", in}, {"", out}, {c.faint, r.Path},
			{"", r.Model}})
	}
	if count == 0 {
		return []boardRow{{{c.faint, "No recent requests."}}}, ""
	}
	return boardTable(rows, m.inner(), 2, 3, 4), fmt.Sprintf("last %d: %d tokens in, %d out", count, input, output)
}

// logLines draws the gateway's log. It omits successful requests, which the table of requests already shows.
func (m *board) logLines() (rows []boardRow) {
	c := m.colours
	if m.log.err != nil {
		return []boardRow{{{c.bad, m.log.err.Error()}}}
	}
	for _, e := range m.log.entries {
		if r := e.Request; r != nil && r.Problem == "" {
			continue
		} else if r != nil {
			e = logfile.Entry{Time: e.Time, Trouble: true, Message: "request failed", Details: r.Problem}
		}
		message := boardCell{"", e.Message}
		if e.Trouble {
			message.style = c.warn
		}
		rows = append(rows, boardRow{{c.faint, fmt.Sprintf("%-10s", m.when(e.Time))}, message,
			{c.faint, "  " + e.Details}})
	}
	if rows == nil {
		return []boardRow{{{c.faint, "No recent log entries."}}}
	}
	return rows
}
