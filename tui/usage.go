package tui

import (
	"cmp"
	"fmt"
	"io"

	"berth/onboard/manage"
	"berth/onboard/prose"
	"berth/onboard/report"
	"berth/onboard/usage"
)

// Usage writes the totals, a table for each way to divide them, and its warnings to another writer.
func Usage(w, warnings io.Writer, r manage.UsageReport) {
	for _, warning := range r.Warnings {
		fmt.Fprintf(warnings, "berth: %s\n", line(warning))
	}
	title := cmp.Or(r.Name, "All sandboxes")
	if r.Since != "" {
		title += " since " + r.Since
	}
	fmt.Fprintf(w, "%s: %s\n", title, r.Figures)
	if r.Budget != nil {
		fmt.Fprintf(w, "Budget: %s\n", r.Budget)
	}
	if r.Requests == 0 {
		return
	}

	var rows [][]string
	heading := func(name string) {
		rows = append(rows, []string{name, "REQUESTS", "INPUT", "CACHED", "OUTPUT", "COST"})
	}
	add := func(name string, f usage.Figures) {
		cost := "-"
		if f.Cost != nil {
			cost = f.Cost.String()
		}
		rows = append(rows, []string{
			name, prose.Number(f.Requests), prose.Number(f.Input), prose.Number(f.Cached), prose.Number(f.Output), cost,
		})
	}
	flush := func() {
		fmt.Fprintln(w)
		table(w, rows)
		rows = nil
	}

	if len(r.Sandboxes) > 0 {
		heading("SANDBOX")
		for _, sandbox := range r.Sandboxes {
			add(sandbox.Name, sandbox.Figures)
		}
		flush()
	}
	heading("DAY (UTC)")
	for _, day := range r.Days {
		add(cmp.Or(day.Day, "earlier"), day.Figures)
	}
	flush()
	heading("MODEL")
	for _, m := range r.Models {
		name := "other"
		if m.Provider != "" {
			name = model(report.RouteResult{Provider: m.Provider, Model: m.Model})
		}
		add(name, m.Figures)
	}
	flush()

	if r.Unpriced+r.Estimated > 0 {
		fmt.Fprintln(w)
	}
	if r.Unpriced > 0 {
		fmt.Fprintf(w, "Requests with no known price: %d. `berth onboard %s --price MODEL=IN/OUT` prices later ones.\n",
			r.Unpriced, cmp.Or(r.Name, "NAME"))
	}
	if r.Estimated > 0 {
		fmt.Fprintf(w, "Requests whose tokens are estimated: %d. They are under way, were cut off, or got no counts.\n",
			r.Estimated)
	}
}
