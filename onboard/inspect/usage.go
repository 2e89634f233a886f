package inspect

import (
	"fmt"
	"time"

	"berth/onboard/report"
	"berth/onboard/state"
	"berth/onboard/usage"
	"berth/registry"
)

// addUsage adds what a sandbox has used, and how its budget stands. It returns an error only if that keeps requests
// from leaving.
func addUsage(result *report.Result, store state.Store, row registry.Row) error {
	lines, err := usage.Read(store.Home.Usage(row.Name))
	if err != nil && row.Settings.Budget.Exists() {
		return fmt.Errorf("its budget lets no request out: %w", err)
	}
	if err != nil {
		result.Warnings = append(result.Warnings,
			"its record of usage cannot be read; `berth doctor "+row.Name+" --fix` repairs it")
		return nil //nolint:nilerr // Without a budget, requests go on.
	}

	used := lines.Report(row.Name, row.Settings.Budget, time.Time{}, time.Now())
	result.Budget = used.Budget
	if used.Requests > 0 {
		result.Usage = &used.Figures
	}
	if b := used.Budget; b != nil && b.Spent {
		result.Warnings = append(result.Warnings, fmt.Sprintf(
			"its budget is spent; `berth onboard %s --budget %s` raises it", row.Name, usage.FormatBudget(b.Raised())))
	}
	return nil
}
