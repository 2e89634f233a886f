package manage

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"berth/onboard/fault"
	"berth/onboard/gateway"
	"berth/onboard/internal/bounded"
	"berth/onboard/internal/textfile"
	"berth/onboard/messaging/outbox"
	"berth/onboard/state"
)

// An Outgoing is a message for a chat, as `berth send` is given it.
type Outgoing struct {
	Text  string
	Stdin io.Reader // takes the place of Text, if set
	Files []string
	To    string
	// Name is the first argument inside a sandbox. If it is the name of the sandbox, the gateway refuses the message.
	Name string
}

// Send passes a message to a sandbox's gateway, and returns once it is on disk.
func Send(ctx context.Context, store state.Store, name string, m Outgoing) (outbox.Receipt, error) {
	if s, err := store.LoadKnown(name); err != nil {
		return outbox.Receipt{}, err
	} else if len(s.Row.Channels) == 0 {
		return outbox.Receipt{}, fault.ErrNoChannel
	}

	return m.send(ctx, "", func(ctx context.Context, request io.Reader) (outbox.Receipt, error) {
		guest, row, err := Link(ctx, store, name) // starts a gateway that is down
		if err != nil {
			return outbox.Receipt{}, err
		}
		guest.Close()
		return store.GatewayOf(row).Send(ctx, request)
	})
}

// SendFromInside is Send in a sandbox. chat is the id of the turn's chat, if the process has one.
func SendFromInside(ctx context.Context, chat string, m Outgoing) (outbox.Receipt, error) {
	return m.send(ctx, chat, gateway.SendFromInside)
}

func (m Outgoing) send(
	ctx context.Context, chat string, pass func(context.Context, io.Reader) (outbox.Receipt, error),
) (receipt outbox.Receipt, err error) {
	defer func() {
		if refusal, ok := errors.AsType[*outbox.Refusal](err); ok {
			err = fault.SendError{Refusal: refusal}
		}
	}()
	request := outbox.Request{Text: m.Text, To: m.To, Chat: chat, Name: m.Name}
	if m.Stdin != nil {
		if request.Text, err = readText(ctx, m.Stdin); err != nil {
			return receipt, err
		}
	}

	var contents []io.Reader
	for _, path := range m.Files {
		file, size, err := openRegular(path)
		if err != nil {
			return receipt, outbox.Refuse(outbox.BadMessage, "give --file a file that you can read", "%v", err)
		}
		defer file.Close()
		contents = append(contents, file)
		request.Files = append(request.Files, outbox.File{Name: filepath.Base(path), Size: size})
	}
	if err := request.Check(); err != nil {
		return receipt, err
	}
	return pass(ctx, request.Encode(contents...))
}

// readText reads past the limit, so that a longer text is refused and not cut.
func readText(ctx context.Context, in io.Reader) (string, error) {
	data, err := bounded.ReadAll(ctx, in, outbox.MaxText)
	if err != nil || len(data) > outbox.MaxText {
		return string(data), err
	}
	text, err := textfile.Decode("the text", data)
	if err != nil {
		return "", outbox.Refuse(outbox.BadMessage, "save it as UTF-8, or send it with --file", "%v", err)
	}
	return text, nil
}

// openRegular does not wait for the writer of a FIFO, which it refuses.
func openRegular(path string) (*os.File, int64, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New(path + " is not a regular file")
	}
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}
