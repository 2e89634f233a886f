package docker

import (
	"context"
	"strings"
	"time"
)

// The pauses between the tries of whileTagsMove double from the first to the last.
const (
	firstTagPause = 20 * time.Millisecond
	lastTagPause  = 640 * time.Millisecond
)

// whileTagsMove repeats work that failed on one of this home's tags. Runs that fill one cache at the same time each
// set its tag, and containerd's image store does that by deleting the tag and creating it again. In between, another
// run can neither use the tag nor set it.
func (d *driver) whileTagsMove(ctx context.Context, work func() error) error {
	for wait := firstTagPause; ; wait *= 2 {
		err := work()
		if err == nil || wait > lastTagPause || !d.namesATag(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

// namesATag goes by text, since the engine gives these errors no kind of their own.
func (d *driver) namesATag(err error) bool {
	return strings.Contains(withoutStepOutput(err), d.cachePrefix())
}
