package link

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"
)

// RequestOutputClosed says, on a session, that nobody reads the command's output any more.
const RequestOutputClosed = "eow@openssh.com"

// relayVersion begins as it does because OpenSSH sends RequestOutputClosed to no
// other server, and without that `ssh HOST yes | head` never ends.
const relayVersion = "SSH-2.0-OpenSSH_compatible berth"

// Relay is an SSH server on stream, for a user's own client, until either end goes.
//
// The user's connection ends here and not at the guest, so that the guest has no
// way to open a channel to it: not to an agent, a display or a forwarded port,
// whatever the client has been told to allow.
//
// The stream is private, so the host key proves nothing. It follows from identity
// only so that a client that keeps it never sees it change.
func (c *Client) Relay(stream io.ReadWriteCloser, identity string) error {
	seed := sha256.Sum256([]byte(identity))
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(seed[:]))
	if err != nil {
		return err
	}
	config := &ssh.ServerConfig{NoClientAuth: true, ServerVersion: relayVersion}
	config.AddHostKey(key)
	user, offers, requests, err := ssh.NewServerConn(Conn(stream), config)
	if err != nil {
		return err
	}
	defer user.Close()
	go passRequests(requests, new(sync.Mutex), func(name string, wantReply bool, _ []byte) (bool, error) {
		ok, _, err := c.ssh.SendRequest(name, wantReply, nil)
		return ok, err
	}, "keepalive@openssh.com")
	ended := make(chan error, 2)
	go func() {
		for offer := range offers {
			go c.relayChannel(offer)
		}
		ended <- nil
	}()
	go func() {
		c.Wait()
		ended <- ErrLost
	}()
	return <-ended
}

func (c *Client) relayChannel(offer ssh.NewChannel) {
	isSession := offer.ChannelType() == "session"
	if !isSession && offer.ChannelType() != "direct-tcpip" {
		_ = offer.Reject(ssh.UnknownChannelType, "only commands and TCP ports are served")
		return
	}
	guest, fromGuest, err := c.ssh.OpenChannel(offer.ChannelType(), offer.ExtraData())
	if err != nil {
		why := "the link to the sandbox was lost"
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused { // in words that are not to be trusted
			why = "nothing in the sandbox answers there"
		}
		_ = offer.Reject(ssh.ConnectionFailed, why)
		return
	}
	defer guest.Close()
	user, fromUser, err := offer.Accept()
	if err != nil {
		go ssh.DiscardRequests(fromGuest)
		return
	}
	var input, output sync.WaitGroup
	var answering sync.Mutex
	input.Go(func() { pour(guest, user) })
	go func() {
		passRequests(fromUser, &answering, guest.SendRequest, "pty-req", "env", "shell", "exec", "subsystem", "window-change", "signal", RequestOutputClosed)
		if !isSession { // a command may never read the rest
			input.Wait()
		}
		guest.Close()
	}()
	output.Go(func() {
		var errorOutput sync.WaitGroup
		errorOutput.Go(func() { _, _ = io.Copy(user.Stderr(), guest.Stderr()) })
		_, _ = io.Copy(user, guest)
		errorOutput.Wait()
		_ = user.CloseWrite()
	})
	passRequests(fromGuest, new(sync.Mutex), user.SendRequest, "exit-status")
	output.Wait()
	// A quick command can end before the answer to its start has been passed on.
	answering.Lock()
	defer answering.Unlock()
	user.Close()
}

// passRequests sends on the requests that are named, and refuses the rest. It holds answering during each.
func passRequests(requests <-chan *ssh.Request, answering *sync.Mutex, send func(string, bool, []byte) (bool, error), names ...string) {
	for request := range requests {
		answering.Lock()
		var ok bool
		if slices.Contains(names, request.Type) {
			ok, _ = send(request.Type, request.WantReply, request.Payload)
		}
		_ = request.Reply(ok, nil)
		answering.Unlock()
	}
}
