package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"berth/onboard/fault"
	"berth/onboard/state"
	"berth/onboard/usage"
)

func (t *target) checkUsage(context.Context) finding {
	budget := t.Row.Settings.Budget
	err := usage.Check(t.Home.Usage(t.name), budget, time.Now())
	switch {
	case fault.HasType[*usage.SpentError](err):
		return t.warning(err)
	case errors.Is(err, usage.ErrReadOnly):
		return t.failed(err, nil)
	case err != nil:
		return t.failed(err, t.repairUsage)
	case budget.Exists():
		return passed("the budget of " + usage.FormatBudget(budget) + " is not spent")
	}
	return passed("the record of usage is intact, and there is no budget")
}

func (t *target) repairUsage(ctx context.Context, _ *state.Lock) (string, error) {
	dir, budget := t.Home.Usage(t.name), t.Row.Settings.Budget
	aside := t.asidePath(usage.Path(dir))
	did := "kept what could be read of the record of usage; the damaged file is now " + aside
	if budget.Exists() {
		did += fmt.Sprintf("; the rest of the budget of %s counts as used, since nobody knows what was lost",
			usage.FormatBudget(budget))
	}
	return did, usage.Repair(ctx, dir, aside, budget, time.Now())
}
