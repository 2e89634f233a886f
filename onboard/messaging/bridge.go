package messaging

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"berth/journal/mask"
	"berth/onboard/internal/bounded"
	"berth/onboard/messaging/markup"
	"berth/registry"
)

// An Account is a channel with its adapter, ready to be used.
type Account struct {
	Channel registry.Channel
	Service Service
	Config  Config

	// DescribeModel, if it is set, returns what /status says of the model. It must not block.
	DescribeModel func() string
	// Heartbeat is how often a long turn shows that it is alive. Zero means every 30 seconds.
	Heartbeat time.Duration
}

// Explain names the channel in an adapter's error, and masks its tokens.
func (a Account) Explain(err error) *Error {
	e := Error{Fault: Unavailable, Detail: err.Error()}
	if sorted, ok := errors.AsType[*Error](err); ok {
		e = *sorted
	}

	tokens := new(mask.Masker)
	for _, credential := range a.Config.Credentials {
		tokens.AddKey(credential.Reveal())
	}
	e.Channel, e.Detail = a.Channel.Name, fmt.Sprintf("%.400s", tokens.Text(e.Detail))
	return &e
}

// A bridge joins one bot to the agent. Its account may change under it, and no turn is cut short by that.
type bridge struct {
	hub     *Hub
	inbox   *inbox
	courier *courier
	log     *slog.Logger
	ctx     context.Context // its life, which is also that of its workers
	stop    func()
	tasks   sync.WaitGroup

	rendered atomic.Pointer[rendering]

	mu           sync.Mutex
	current      Account
	status       Status
	disconnect   func()    // ends the connection, or the wait for the next
	lastConflict time.Time // when another program was last seen on this bot
	working      map[lane]bool
	running      map[string]runningTurn // by the key of their message

	commanding sync.Mutex // held through runCommands

	// guessed is the last message that was tried as a code, since Slack sends a mention twice. Only listen uses it.
	guessed     string
	unaddressed albumPieces // only listen uses it
}

func (b *bridge) account() Account {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.current
}

// use makes the bridge reconnect at once with an account, unless it is already connected with that account.
func (b *bridge) use(account Account, same bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !same || b.status.State == Failed {
		b.current, b.status, b.lastConflict = account, Status{State: Connecting}, time.Time{}
		b.disconnect()
	}
}

// The delays between connection attempts. A failure that only a person can fix is retried less often.
const (
	shortestPause = 200 * time.Millisecond
	longestPause  = time.Minute
	brokenPause   = 5 * time.Minute
)

// listen keeps a connection up for as long as the bridge lives.
func (b *bridge) listen() {
	for pause := time.Duration(0); b.ctx.Err() == nil; {
		ctx, disconnect := context.WithCancel(b.ctx)
		b.mu.Lock()
		account, began := b.current, time.Now()
		b.disconnect = disconnect
		b.mu.Unlock()
		err := account.Service.Listen(ctx, receiver{b, ctx})
		if time.Since(began) > longestPause {
			pause = 0
		}
		if ctx.Err() == nil {
			if err == nil {
				err = errors.New("the connection ended")
			}
			failure := account.Explain(err)
			b.log.Warn("channel down", "error", failure)
			b.report(ctx, Status{State: Failed, Error: failure})
			least := failure.Wait
			if failure.Fault == TokenRefused || failure.Fault == Misconfigured {
				least = brokenPause
			}
			pause = backOff(ctx, pause, least)
		}
		if ctx.Err() != nil {
			pause = 0
		}
		disconnect()
	}
}

// backOff waits before a retry, for at least a time, and returns the pause to build the next one on.
func backOff(ctx context.Context, last, least time.Duration) time.Duration {
	pause := min(max(2*last, shortestPause), longestPause)
	bounded.Pause(ctx, max(pause/2+rand.N(pause/2), min(least, time.Hour)))
	return pause
}

// report records a connection's status, unless that connection has been abandoned.
func (b *bridge) report(connection context.Context, status Status) {
	b.mu.Lock()
	switch {
	case connection.Err() != nil:
	case status.Error != nil && status.Error.Fault == Contested:
		b.status, b.lastConflict = status, time.Now()
	case status.State == Connected && time.Since(b.lastConflict) < 2*longestPause:
		// Two programs that poll one bot take turns to succeed, so one good poll does not mean that the other has
		// gone.
	default:
		b.status = status
	}
	b.mu.Unlock()
	b.hub.changed()
}

// receiver is the bridge as one connection sees it.
type receiver struct {
	*bridge
	connection context.Context
}

func (r receiver) Connected()        { r.report(r.connection, Status{State: Connected}) }
func (r receiver) Latest() []Message { return r.inbox.latestMessages() }

func (r receiver) Receive(m Message) error {
	channel := r.account().Channel
	m.Received = time.Now()
	if !m.Direct && !m.Mentioned && !channel.Unprompted && !r.inbox.awaits(m) || !inAllowedPlace(channel, m) {
		r.unaddressed.remember(m)
		if m.Mentioned {
			r.log.Info("message dropped", "reason", "the group is not allowed", "group", m.Room, "sender", m.Sender)
		}
		return r.inbox.pass(m)
	}
	if allowed, err := r.authorize(channel, &m); err != nil {
		return err
	} else if !allowed {
		return r.inbox.pass(m)
	}
	for _, piece := range append(r.unaddressed.takeBefore(m), m) {
		piece.Received = m.Received
		if err := r.enqueue(piece.limited()); err != nil {
			return err
		}
	}
	return nil
}

// enqueue stores a message for the agent, or tells its sender that the queue is full.
func (r receiver) enqueue(m Message) error {
	kept, full, err := r.inbox.add(m)
	switch {
	case err != nil:
	case kept:
		r.wake(m.Address)
	case full:
		r.log.Warn("message dropped", "reason", "the queue is full", "sender", m.Sender)
		// Send the notice once, and synchronously, so that a flood of messages is slowed down and no more work piles
		// up.
		service := r.account().Service
		_ = service.Send(r.connection, m.Address, markup.Literal(noticeFull, service.Traits().Dialect)[0], m.key())
	}
	return err
}

// allows reports whether a sender is on the allow-list or has paired. If the pairings cannot be read it returns an
// error, so that the message is not acknowledged to the service.
func (b *bridge) allows(channel registry.Channel, sender string) (bool, error) {
	if slices.Contains(channel.Users, sender) {
		return true, nil
	}
	paired, err := b.hub.grants.List()
	if err != nil {
		return false, &Error{Fault: InboxDamaged, Detail: err.Error()}
	}
	return slices.Contains(paired, Grant{Channel: channel.Name, User: sender}), nil
}

func inAllowedPlace(channel registry.Channel, m Message) bool {
	return m.Direct || len(channel.Rooms) == 0 || slices.Contains(channel.Rooms, m.Room)
}

// authorize reports whether a sender may talk to the agent. A pairing code lets its
// sender in, and becomes the command that greets them.
func (b *bridge) authorize(channel registry.Channel, m *Message) (bool, error) {
	grant := Grant{Channel: channel.Name, User: m.Sender}
	if allowed, err := b.allows(channel, m.Sender); allowed || err != nil {
		return allowed, err
	}
	if b.guessed == m.key() {
		return false, nil
	}
	redeemed, err := b.hub.grants.redeem(b.ctx, grant, m.Text, time.Now())
	if redeemed {
		b.log.Info("paired", "sender", m.Sender)
		m.Text, m.Attachment = commandStart, ""
	} else if err == nil {
		b.guessed = m.key()
		reason := "the sender is not allowed"
		if _, guess := asCode(m.Text); guess {
			reason = "the pairing code is wrong, used or expired, or the sender has guessed too often; `berth pair` makes another"
		}
		b.log.Info("message dropped", "reason", reason, "sender", m.Sender)
	}
	return redeemed, err
}
