package onboard

import (
	"context"
	"fmt"
	"slices"

	"berth/fingerprint"
	"berth/registry"
	"berth/runtime/link"
)

// unguarded returns a warning if the host has replaced a file, such as a repository's
// config, that was read-only inside a writable mount. Only a restart binds it again,
// and that ends the work inside, so it is left to a person.
func (b Berth) unguarded(ctx context.Context, row registry.Row) (warnings []string) {
	if !slices.ContainsFunc(row.Sandbox.Receipt.Inputs.Mounts, func(m fingerprint.Mount) bool { return m.Writable }) {
		return nil
	}
	var lost []string
	// A gateway that is down is told of elsewhere.
	_ = b.inquire(ctx, row, func(ctx context.Context, guest *link.Client) (err error) {
		lost, err = guest.LostMounts(ctx)
		return err
	})
	if len(lost) > 0 {
		return []string{fmt.Sprintf("%.200q was replaced on the host, and is writable inside until `berth stop %s` and `berth start %[2]s`; read it before you trust it",
			lost[0], row.Name)}
	}
	return nil
}

func (p *patient) checkGuard(ctx context.Context) finding {
	if warnings := p.unguarded(ctx, p.row); len(warnings) > 0 {
		found := p.restart(warnings[0])
		found.status = CheckWarn
		return found
	}
	return fine("all that was read-only inside still is")
}
