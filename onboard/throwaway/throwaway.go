// Package throwaway runs work in a sandbox that has no name, and ends with that work.
package throwaway

import (
	"cmp"
	"context"
	"errors"

	"berth/onboard/gateway"
	"berth/runtime"
	"berth/runtime/link"
	"berth/runtime/snapshot"
)

// A Box is a sandbox without a name, whose isolation has been proved.
type Box struct {
	*link.Client
	launcher runtime.Throwaway
	traffic  func() gateway.Traffic // nil unless a model is lent
}

// Traffic says how the requests to a lent model fared. It is for a box that has ended.
func (box Box) Traffic() gateway.Traffic {
	if box.traffic == nil {
		return gateway.Traffic{}
	}
	return box.traffic()
}

// Open starts a throwaway sandbox, and returns once it has proved its isolation.
func Open(ctx context.Context, driver runtime.Sandboxes, spec runtime.Spec) (box Box, err error) {
	if box.launcher, err = driver.Throwaway(ctx, spec); err != nil {
		return box, err
	}
	var evidence runtime.Evidence
	if box.Client, err = link.Open(ctx, unclosed{box.launcher}); err == nil {
		evidence, err = box.Evidence(ctx)
	}
	if err == nil {
		if err = evidence.Check(); err != nil {
			_, _ = box.End(ctx)
		}
		return box, err
	}
	ending, _ := box.End(ctx)
	switch {
	case ctx.Err() != nil:
		return box, context.Cause(ctx)
	case ending.OutOfMemory:
		err = errors.New("its memory limit is too small for a sandbox to start")
	case ending.LastWords != "":
		err = errors.New(ending.LastWords)
	}
	return box, runtime.StartFailed.Because(err)
}

// unclosed lets the link end the sandbox without waiting for it: End does the waiting.
type unclosed struct{ runtime.Throwaway }

func (u unclosed) Close() error {
	go u.Throwaway.Close()
	return nil
}

// End works after an interruption too, which is when it is needed most.
func (box Box) End(ctx context.Context) (runtime.Ending, error) {
	return box.launcher.End(context.WithoutCancel(ctx))
}

// WithFiles gives use a Conn to the throwaway's own workspace and home folder.
func (box Box) WithFiles(ctx context.Context, use func(snapshot.Conn) error) error {
	stream, err := box.Files(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { box.Close() })()
	err = use(snapshot.NewConn(stream, stream))
	return cmp.Or(context.Cause(ctx), err)
}
