package throwaway

import (
	"cmp"
	"context"

	"berth/fingerprint"
	"berth/journal"
	"berth/onboard/state"
	"berth/runtime"
)

// ObtainImage makes an image ready for a sandbox. Runs that want the same one take turns, so
// that the first pulls or builds it and adds the guest, and the rest find that done.
func ObtainImage(
	ctx context.Context, store state.Store, driver runtime.Sandboxes, ref runtime.Ref, want runtime.ImageRequest,
	report func(runtime.Progress),
) (string, error) {
	if source := cmp.Or(want.Inputs.Image, want.Source.Dockerfile); source != "" {
		key := fingerprint.Name(source, 24)
		lock, err := takeTurn(ctx, store.Home.ImageLock(key), "preparing "+source, report)
		if err != nil {
			return "", err
		}
		defer lock.Unlock()
	}
	return driver.Prepare(ctx, ref, want, report)
}

// takeTurn takes the lock of something that sandboxes share, and says what it waits for.
func takeTurn(ctx context.Context, path, doing string, report func(runtime.Progress)) (*journal.Lock, error) {
	if lock, err := journal.TryLock(path); lock != nil || err != nil {
		return lock, err
	}
	report(runtime.Progress{Message: "waiting for another run, which is " + doing})
	return journal.WaitLock(ctx, path)
}
