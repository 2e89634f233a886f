package doctor

import (
	"context"
	"fmt"
	"slices"

	"berth/onboard/fault"
	"berth/onboard/inspect"
	"berth/onboard/plan"
	"berth/onboard/prose"
	"berth/runtime/guard"
	"berth/runtime/link"
)

// checkKeyFiles fails if a mounted folder contains a key's file. Berth hides the file when the sandbox
// starts, but it becomes visible again if it is replaced.
func (t *target) checkKeyFiles(ctx context.Context) finding {
	shown := plan.MountedKeyFiles(ctx, t.PublishedPlan().Inputs.Shown(), t.KeyFiles())
	if len(shown) == 0 {
		return passed("no mount holds the file of a key")
	}
	return finding{status: CheckFail, detail: "a mount holds the file of a key: " + prose.List(shown),
		advice: fault.Remedy{
			First: "move it out of the mounted folder (Berth has its own copy of the key), and replace a key that " +
				"the agent may have read",
			Command: fault.Command("onboard", t.name, "--resume"),
		}}
}

// checkGuard checks that every path that a start would make read-only now is read-only in the running sandbox.
func (t *target) checkGuard(ctx context.Context) finding {
	published := t.PublishedPlan()
	if len(published.Inputs.Mounts) == 0 {
		return passed("it has no mounts")
	}
	wanted, err := plan.Guard(ctx, t.Store, t.name, published.Inputs, published.Settings)
	if err != nil {
		return t.warning(err)
	}

	var readOnly []string
	err = inspect.Inquire(ctx, t.Store, t.Row, func(ctx context.Context, guest *link.Client) (err error) {
		readOnly, err = guest.ReadOnlyMounts(ctx)
		return err
	})
	if err != nil {
		return skipped(fmt.Sprint("the sandbox did not list its mounts: ", err))
	}

	for _, m := range wanted.Binds {
		if m.Writable || slices.Contains(readOnly, m.Guest) {
			continue
		}
		if !guard.WasApplied(t.Home.Mounts(t.name)) {
			return t.restart(fmt.Sprintf("an older Berth started it, and did not protect %.200q", m.Guest))
		}
		found := t.restart(fmt.Sprintf("%.200q was made or replaced after the sandbox started, and is not "+
			"protected until a restart", m.Guest))
		found.status = CheckWarn
		return found
	}
	return passed("every path that needs protection in its mounts has it")
}
