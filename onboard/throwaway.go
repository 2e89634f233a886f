package onboard

import (
	"context"
	"errors"

	"berth/runtime"
	"berth/runtime/link"
)

// A throwaway is a sandbox without a name, whose isolation has been proved.
type throwaway struct {
	*link.Client
	launcher runtime.Throwaway
}

func openThrowaway(ctx context.Context, driver runtime.Driver, spec runtime.Spec) (t throwaway, err error) {
	if t.launcher, err = driver.Throwaway(ctx, spec); err != nil {
		return t, err
	}
	var evidence runtime.Evidence
	if t.Client, err = link.Open(ctx, unclosed{t.launcher}); err == nil {
		evidence, err = t.Evidence(ctx)
	}
	if err == nil {
		if err = evidence.Check(); err != nil {
			_, _ = t.end(ctx)
		}
		return t, err
	}
	switch ending, _ := t.end(ctx); {
	case ctx.Err() != nil:
		return t, context.Cause(ctx)
	case ending.OutOfMemory:
		err = errors.New("its memory limit is too small for the guest")
	case ending.LastWords != "":
		err = errors.New(ending.LastWords)
	}
	return t, runtime.StartFailed.Because(err)
}

// unclosed lets the link end the sandbox without waiting for it: end does the waiting.
type unclosed struct{ runtime.Throwaway }

func (u unclosed) Close() error {
	go u.Throwaway.Close()
	return nil
}

// end works after an interruption too, which is when it is needed most.
func (t throwaway) end(ctx context.Context) (runtime.Ending, error) {
	return t.launcher.End(context.WithoutCancel(ctx))
}
