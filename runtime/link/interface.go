package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/crypto/ssh"
)

// The guest holds the terminal of an interface: a program that goes on running when nobody watches it.
const (
	// RequestInterfaces is answered with a list of Interface, the oldest first.
	RequestInterfaces = "interfaces@berth"
	// RequestForget carries the id of an interface whose end has been told to the user.
	RequestForget = "forget-interface@berth"
	// ChannelInterface is opened by the host with an Attachment. It carries keys in and output out, takes
	// RequestResize, and ends with an "exit-status" that holds a Parting: a gateway passes on no other request.
	ChannelInterface = "interface@berth"
	// RequestResize carries a Size.
	RequestResize = "resize@berth"
)

// MaxInterfaces is how many interfaces run in a sandbox at once, and how many ended ones it remembers.
const MaxInterfaces = 8

// An Interface is the guest's account of one.
type Interface struct {
	ID       string `json:"id"`
	Attached bool   `json:"attached"`
	Ended    bool   `json:"ended"`
	Status   uint8  `json:"status"`
}

// An Attachment asks to watch an interface. It is in SSH's encoding, in which a command's words do not grow.
type Attachment struct {
	ID string
	// Argv has the words of a command, joined by NUL, if the interface is to be started with that id.
	Argv string
	// Viewer identifies the terminal. With Resume it is attached only if no other one has been since.
	Viewer        string
	Resume        bool
	Type          string
	Columns, Rows uint32
}

// A Parting is why the guest ended an attachment.
type Parting struct {
	Reason Reason `json:"reason"`
	Status uint8  `json:"status"`
}

// A Reason is that of a Parting.
type Reason string

// The reasons.
const (
	Exited     Reason = "exited"
	TakenOver  Reason = "taken-over"  // by another terminal
	FellBehind Reason = "fell-behind" // the terminal stopped reading, and needs a redraw
	Gone       Reason = "gone"        // the interface ended with its sandbox
)

// ErrNoInterfaces says that the guest is from before interfaces outlived their terminals.
var ErrNoInterfaces = errors.New("the sandbox was started by an earlier Berth")

// Interfaces lists the interfaces that run, and those whose end nobody has been told.
func (c *Client) Interfaces(ctx context.Context) (all []Interface, err error) {
	err = bounded(ctx, c, func() error {
		ok, reply, err := c.ssh.SendRequest(RequestInterfaces, true, nil)
		switch {
		case err != nil:
			return ErrLost
		case !ok:
			return ErrNoInterfaces
		}
		return json.Unmarshal(reply, &all)
	})
	if err != nil {
		return nil, err
	}
	return all[:min(len(all), 2*MaxInterfaces)], nil
}

// Forget drops an interface that has ended.
func (c *Client) Forget(ctx context.Context, id string) error {
	_, err := c.request(ctx, RequestForget, []byte(id))
	return err
}

// A View is a terminal that is to show an interface.
type View struct {
	ID, Viewer string
	Start      []string // the command, if the interface is new
	Resume     bool
	Terminal   Terminal
	Keys       <-chan []byte
	Output     io.Writer
}

// Attach joins a terminal to an interface until the guest parts them. Whatever else ends the call,
// ErrLost included, the interface goes on. Nothing is written to the output after the call.
func (c *Client) Attach(ctx context.Context, v View) (Parting, error) {
	argv, err := joinArgv(v.Start)
	if err != nil {
		return Parting{}, err
	}
	if len(v.Start) > 0 {
		c.describe(ctx, v.Terminal)
	}

	var channel ssh.Channel
	var requests <-chan *ssh.Request
	err = bounded(ctx, c, func() (err error) {
		channel, requests, err = c.ssh.OpenChannel(ChannelInterface, ssh.Marshal(Attachment{
			ID: v.ID, Argv: argv, Viewer: v.Viewer, Resume: v.Resume, Type: v.Terminal.Type,
			Columns: uint32(v.Terminal.Size.Columns), Rows: uint32(v.Terminal.Size.Rows),
		}))
		return err
	})
	if err != nil {
		return Parting{}, fmt.Errorf("%w: %w", ErrLost, err)
	}
	defer channel.Close()
	defer context.AfterFunc(ctx, func() { c.Close() })()

	sending, stop := context.WithCancel(ctx)
	defer stop()
	go v.send(sending, channel)
	status := make(chan *ssh.Request, 1)
	go func() { status <- exitStatus(requests) }()
	if _, err := io.Copy(v.Output, channel); err != nil {
		return Parting{}, err
	}

	var parting Parting
	if last := <-status; last == nil || json.Unmarshal(last.Payload, &parting) != nil {
		return parting, ErrLost
	}
	return parting, nil
}

func (v View) send(ctx context.Context, channel ssh.Channel) {
	for {
		select {
		case keys := <-v.Keys:
			_, _ = channel.Write(keys)
		case size := <-v.Terminal.Resizes:
			payload, _ := json.Marshal(size)
			_, _ = channel.SendRequest(RequestResize, true, payload)
		case <-ctx.Done():
			return
		}
	}
}
