package messaging

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"berth/fingerprint"
	"berth/journal"
	"berth/onboard/messaging/outbox"
	"berth/registry"
)

// maxTurns is how many turns run at once, over all of a sandbox's channels.
const maxTurns = 4

// An Agent waits until a turn could start, and returns the way to run one.
type Agent func(context.Context) (Ask, error)

// An Ask runs one turn. Any error but a TurnError means that it was cut off.
type Ask func(ctx context.Context, conversation, prompt string) (reply string, err error)

// A TurnError is a turn that failed, in words that are fit to send to a chat.
type TurnError string

func (e TurnError) Error() string { return string(e) }

// A State is the connection state of a bridge.
type State string

// The states of a bridge. One that has failed goes on trying.
const (
	Connecting State = "connecting"
	Connected  State = "connected"
	Failed     State = "failed"
)

// A Status is the state of one bridge, with its last error.
type Status struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	Error *Error `json:"error,omitempty"`
}

// A Hub runs the bridges of one sandbox. One that is broken leaves the others alone.
type Hub struct {
	dir    string
	agent  Agent
	keep   Keep
	grants Grants
	log    *slog.Logger
	turns  chan struct{}

	turnChats turnChats

	setting sync.Mutex // held through Set, which waits for bridges to end
	mu      sync.Mutex
	bridges map[string]*bridge // by the path of their inbox
	broken  []Status           // channels whose inbox cannot be read
	news    chan struct{}
}

// NewHub returns a Hub with no bridges, which keeps its logs in dir.
func NewHub(dir string, agent Agent, keep Keep, log *slog.Logger) *Hub {
	return &Hub{dir: dir, agent: agent, keep: keep, grants: OpenGrants(dir), log: log,
		turns: make(chan struct{}, maxTurns), bridges: map[string]*bridge{}, news: make(chan struct{})}
}

// inboxPath returns a separate file for each bot, because message ids are only meaningful to the bot that got them.
func inboxPath(dir string, c registry.Channel) string {
	return filepath.Join(dir, "inbox-"+c.Name+"-"+fingerprint.Name(c.Bot.ID, 12)+".jsonl")
}

// Set runs a bridge for each account, and stops all others. A bridge that has failed tries again at once. With
// reconnect, bridges whose channel has not changed reconnect too.
func (h *Hub) Set(accounts []Account, reconnect bool) {
	h.setting.Lock()
	defer h.setting.Unlock()
	h.mu.Lock()
	old, bridges := h.bridges, map[string]*bridge{}
	h.mu.Unlock()
	var broken []Status
	for _, account := range accounts {
		path := inboxPath(h.dir, account.Channel)
		if b, ok := old[path]; ok {
			b.use(account, !reconnect && reflect.DeepEqual(b.account().Channel, account.Channel))
			bridges[path] = b
		} else if b, err := h.start(path, account); err == nil {
			bridges[path] = b
		} else {
			broken = append(broken, Status{account.Channel.Name, Failed,
				account.Explain(&Error{Fault: InboxDamaged, Detail: err.Error()})})
		}
	}
	h.mu.Lock()
	h.bridges, h.broken = bridges, broken
	h.mu.Unlock()
	for path, b := range old {
		if bridges[path] == nil {
			b.stop()
			b.tasks.Wait()
			b.inbox.close()
		}
	}
	h.changed()
}

// InboxDamaged is the fault of a channel whose stored state cannot be read. The bytes are left alone.
const InboxDamaged Fault = "its inbox or its pairings cannot be read"

func (h *Hub) start(path string, account Account) (*bridge, error) {
	box, err := outbox.Open(outboxPath(path))
	if err != nil {
		return nil, err
	}
	in, err := openInbox(path, inboxKinds()...)
	if err != nil {
		return nil, err
	}
	b := &bridge{hub: h, inbox: in, log: h.log.With("channel", account.Channel.Name), current: account,
		status: Status{State: Connecting}, disconnect: func() {}, working: map[lane]bool{},
		running: map[string]runningTurn{}}
	b.ctx, b.stop = context.WithCancel(context.Background())
	for _, left := range slices.Clone(in.showing) {
		b.tasks.Go(func() { b.clearProgress(left) })
	}
	b.startCourier(box)
	for _, at := range in.addresses() {
		b.wake(at)
	}
	b.tasks.Go(b.listen)
	return b, nil
}

// Close ends every bridge. What they had not answered stays in their inboxes.
func (h *Hub) Close() { h.Set(nil, false) }

func (h *Hub) changed() {
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.news)
	h.news = make(chan struct{})
}

func (h *Hub) snapshot() ([]Status, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	statuses := slices.Clone(h.broken)
	for _, b := range h.bridges {
		b.mu.Lock()
		statuses = append(statuses, Status{b.current.Channel.Name, b.status.State, b.status.Error})
		b.mu.Unlock()
	}
	slices.SortFunc(statuses, func(a, b Status) int { return strings.Compare(a.Name, b.Name) })
	return statuses, h.news
}

// Statuses returns the status of each bridge, in order of name.
func (h *Hub) Statuses() []Status {
	statuses, _ := h.snapshot()
	return statuses
}

// Settle waits until every bridge has connected or failed, or ctx ends.
func (h *Hub) Settle(ctx context.Context) []Status {
	for {
		statuses, news := h.snapshot()
		if !slices.ContainsFunc(statuses, func(s Status) bool { return s.State == Connecting }) {
			return statuses
		}
		select {
		case <-news:
		case <-ctx.Done():
			return statuses
		}
	}
}

// Damage reads the grants and the channels' inboxes, and returns what cannot be read.
func Damage(dir string, channels registry.Channels) (damaged []*journal.DamagedError) {
	_, err := OpenGrants(dir).List()
	errs := []error{err}
	for _, c := range channels {
		_, err := openInbox(inboxPath(dir, c), inboxKinds()...)
		errs = append(errs, err, outbox.Check(outboxPath(inboxPath(dir, c))))
	}
	for _, err := range errs {
		if damage, ok := errors.AsType[*journal.DamagedError](err); ok {
			damaged = append(damaged, damage)
		}
	}
	return damaged
}
