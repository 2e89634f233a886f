package plan

import (
	"berth/onboard/gateway/masking"
	"berth/onboard/internal/session"
	"berth/onboard/option"
)

// Changes lists the options that the plan changes in the sandbox as it is. A new sandbox has none.
func (p *Draft) Changes() []option.Change {
	if !p.sandbox.Row.HasSandbox() {
		return nil
	}
	return p.changesFrom(p.sandbox.PublishedPlan())
}

// DescribeChanges says on one line how the plan differs from the sandbox. If it does not, or there is no sandbox yet,
// the line says how the plan differs from the unfinished one.
func (p *Draft) DescribeChanges() string {
	changes := p.Changes()
	if len(changes) == 0 && p.sandbox.Session.Unfinished() {
		changes = p.changesFrom(p.sandbox.RecordedPlan())
	}

	switch {
	case len(changes) > 0:
		return option.DescribeChanges(changes)
	case p.Plan.Recreates(p.sandbox.Row):
		return "--recreate-sandbox asks for a new sandbox with the same settings"
	}
	return "updating the stored settings; no option has changed"
}

// changesFrom masks the secrets of both plans, since an ordinary value such as a --check can have one in it.
func (p *Draft) changesFrom(old session.Plan) []option.Change {
	changes := option.Changes(old, p.Plan, p.Keyring.Read)
	if len(changes) == 0 {
		return nil
	}

	for _, plan := range []session.Plan{old, p.Plan} {
		secrets := masking.All(plan.Settings, plan.Channels, p.Keyring.Read)
		for i, c := range changes {
			changes[i].Recorded, changes[i].Requested = secrets.Text(c.Recorded), secrets.Text(c.Requested)
		}
	}
	return changes
}
