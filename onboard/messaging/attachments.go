package messaging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"berth/onboard/attachment"
)

// The limits on the files of one message.
const (
	maxFiles         = 20
	downloadTimeout  = 2 * time.Minute
	downloadAttempts = 4
)

// A Keep puts a file in the sandbox, at a path below its home, and returns the full path. Any error but ErrNotKept
// means that the sandbox could not be reached.
type Keep func(ctx context.Context, belowHome string, data []byte) (path string, err error)

// ErrNotKept says that the sandbox refused a file, as when its disk is full.
var ErrNotKept = errors.New("the sandbox could not store it")

// A delivery is what became of a File.
type delivery struct {
	path    string // in the sandbox
	problem string // why there is no path, in words fit for a chat
}

// deliverFiles puts a message's files in the sandbox. It can be repeated, and so runs before the turn is marked as
// started. A file that cannot be had does not hold up the message.
func (b *bridge) deliverFiles(ctx context.Context, m Message) (map[File]delivery, error) {
	deliveries := map[File]delivery{}
	for i, file := range m.allFiles() {
		if i >= maxFiles {
			deliveries[file] = delivery{problem: fmt.Sprintf("a message may have %d files", maxFiles)}
			continue
		}

		delivered, err := b.deliverFile(ctx, m, file)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		deliveries[file] = delivered
	}
	return deliveries, nil
}

func (b *bridge) deliverFile(ctx context.Context, m Message, file File) (delivery, error) {
	account := b.account()
	limit := min(attachment.MaxSize, cmp.Or(account.Service.Traits().MaxDownload, attachment.MaxSize))
	data, failure := download(ctx, account, file, limit)
	if failure != nil {
		b.log.Warn("file not passed on", "chat", m.Chat, "error", failure)
		return delivery{problem: downloadProblem(failure, limit)}, nil
	}

	id := fmt.Sprint(account.Channel.Name, "/", m.key(), "/", file.Ref)
	path, err := b.hub.keep(ctx, attachment.Path(id, file.Name), data)
	if errors.Is(err, ErrNotKept) {
		b.log.Warn("file not passed on", "chat", m.Chat, "error", err)
		return delivery{problem: ErrNotKept.Error()}, nil
	}
	return delivery{path: path}, err
}

// download reads a whole file, and tries again after a failure that may pass.
func download(ctx context.Context, account Account, file File, limit int64) ([]byte, *Error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()

	var pause time.Duration
	for attempt := 1; ; attempt++ {
		data, err := readFile(ctx, account.Service, file, limit)
		if err == nil {
			return data, nil
		}
		failure := account.Explain(err)
		mayPass := failure.Fault == Unavailable || failure.Fault == RateLimited
		if !mayPass || attempt == downloadAttempts || ctx.Err() != nil {
			return nil, failure
		}
		pause = backOff(ctx, pause, failure.Wait)
	}
}

func readFile(ctx context.Context, service Service, file File, limit int64) ([]byte, error) {
	tooLarge := &Error{Fault: TooLarge, Detail: fmt.Sprintf("the limit is %d bytes", limit)}
	if file.Size > limit {
		return nil, tooLarge
	}
	body, err := service.Download(ctx, file)
	if err != nil {
		return nil, err
	}
	defer body.Close()

	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

// downloadProblem leaves out the service's own words, since other people may read the chat.
func downloadProblem(failure *Error, limit int64) string {
	switch {
	case failure.Fault == TooLarge:
		return fmt.Sprintf("it is larger than the limit of %d MiB", limit>>20)
	case failure.Fault == NotPermitted && failure.Fix != "":
		return fmt.Sprintf("%s (%s)", NotPermitted, failure.Fix)
	case failure.Fault == NotPermitted:
		return string(NotPermitted)
	}
	return "it could not be downloaded, so please send it again"
}
