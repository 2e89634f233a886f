package doctor

import (
	"context"
	"slices"

	"berth/onboard/fault"
	"berth/onboard/plan"
	"berth/onboard/prose"
	"berth/onboard/state"
)

// checkMasking checks that no --secret passes a key into the sandbox, and that the digests are
// readable with which earlier --secret values are masked in recordings.
func (t *target) checkMasking(context.Context) finding {
	if _, err := t.Home.ReadDigests(t.name); err != nil {
		return t.failed(err, func(context.Context, *state.Lock) (string, error) {
			aside, err := t.setAside(t.Home.DigestsFile(t.name))
			return "recordings can no longer mask earlier values of --secret; the damaged file is now " + aside, err
		})
	}

	keys := state.NewKeyring(t.Home, t.Sandbox)
	handed := plan.ExposedKeys(keys, t.PublishedPlan())
	if handed == nil {
		return passed("no --secret holds the model's key or a bot's token")
	}
	return finding{status: CheckFail, detail: "--secret " + handed.Error(), advice: fault.Remedy{
		First:   "replace that key, which the agent may have read, and stop passing " + prose.List(handed.Names),
		Command: slices.Concat(fault.Command("onboard", t.name, "--resume"), handed.Flags),
	}}
}
