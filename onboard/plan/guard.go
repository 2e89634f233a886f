package plan

import (
	"context"

	"berth/fingerprint"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime/gitfile"
	"berth/runtime/guard"
)

// Guard searches a sandbox's mounts for all that has to be read-only or hidden inside. It changes nothing.
func Guard(
	ctx context.Context, store state.Store, name string, in fingerprint.Inputs, settings registry.Settings,
) (guard.Plan, error) {
	if len(in.Mounts) == 0 {
		return guard.Plan{}, nil
	}
	return guard.Make(ctx, guard.Request{
		Mounts: in.Canonical().Mounts, TrustGit: in.TrustGit, KeyFiles: store.KeyFiles(settings),
		Git: gitfile.EnvironmentOf(store.Getenv), Dir: store.Home.Mounts(name), StateDir: store.Home.Dir(),
	})
}
