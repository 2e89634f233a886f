package manage

import (
	"errors"
	"time"

	"berth/onboard/fault"
	"berth/onboard/state"
	"berth/onboard/usage"
	"berth/registry"
)

// A UsageReport is what one sandbox has used, or all together.
type UsageReport struct {
	usage.Report
	Sandboxes []usage.Report `json:"sandboxes,omitzero"` // each by itself, in the report of all
	Warnings  []string       `json:"warnings,omitempty"`
}

// Usage reports what a sandbox has used from the day of since on. It changes and starts nothing.
func Usage(store state.Store, name string, since time.Time) (UsageReport, error) {
	lines, budget, err := readUsage(store, name)
	return UsageReport{Report: lines.Report(name, budget, since, time.Now())}, err
}

// UsageOfAll is Usage for every sandbox. One that cannot be read is left out, with a warning.
func UsageOfAll(store state.Store, since time.Time) (UsageReport, error) {
	names, err := store.Names()
	r, all, now := UsageReport{Sandboxes: []usage.Report{}}, usage.Lines{}, time.Now()
	for _, name := range names {
		lines, budget, err := readUsage(store, name)
		if errors.Is(err, fault.ErrNoSuchSandbox) {
			continue
		} else if err != nil {
			r.Warnings = append(r.Warnings, name+" is left out: "+err.Error())
			continue
		}
		r.Sandboxes = append(r.Sandboxes, lines.Report(name, budget, since, now))
		for key, totals := range lines {
			all[key] = all[key].Plus(totals)
		}
	}
	r.Report = all.Report("", registry.Budget{}, since, now)
	return r, err
}

func readUsage(store state.Store, name string) (usage.Lines, registry.Budget, error) {
	s, err := store.LoadKnown(name)
	if err != nil {
		return nil, registry.Budget{}, err
	}
	lines, err := usage.Read(store.Home.Usage(name))
	return lines, s.Row.Settings.Budget, err
}
