package messaging

import (
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"berth/fingerprint"
	"berth/onboard/messaging/outbox"
)

// ChatID returns the id by which a turn's commands name its conversation to Hub.Send.
func ChatID(conversation string) string {
	return fingerprint.Name(conversation, 12)
}

// UnknownChat is the id that a resident agent's commands inherit. It runs those of all turns, so they may be any turn's.
const UnknownChat = "unknown"

// A recipient is a destination on one bot.
type recipient struct {
	bridge *bridge
	outbox.Destination
}

func (r recipient) String() string { return r.bridge.account().Channel.Name + ":" + r.User }

func destinationOf(m Message) outbox.Destination {
	return outbox.Destination{User: m.Sender, Chat: m.Chat, Thread: m.Thread, Room: m.Room, Direct: m.Direct}
}

// turnChats knows the chat of each running turn, by its ChatID.
type turnChats struct {
	mu      sync.Mutex
	running map[string]recipient
}

// begin notes a turn, until end is called.
func (t *turnChats) begin(conversation string, b *bridge, m Message) (end func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running = map[string]recipient{}
	}
	t.running[ChatID(conversation)] = recipient{b, destinationOf(m)}

	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.running, ChatID(conversation))
	}
}

func (t *turnChats) lookUp(id string) (recipient, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	to, found := t.running[id]
	return to, found
}

// anyBut reports whether a turn runs in a chat that is none of those given.
func (t *turnChats) anyBut(chats []recipient) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, turn := range t.running {
		if !slices.ContainsFunc(chats, func(r recipient) bool { return r.bridge == turn.bridge && r.Queue() == turn.Queue() }) {
			return true
		}
	}
	return false
}

// Send returns once a message is on disk, from where it is delivered as a reply is. contents has the files' bytes.
func (h *Hub) Send(r outbox.Request, contents io.Reader) (outbox.Receipt, error) {
	to, err := h.recipientOf(r)
	if err != nil {
		return outbox.Receipt{}, err
	}
	account := to.bridge.account()
	limit := account.Service.Traits().MaxUpload
	for _, file := range r.Files {
		if file.Size > limit {
			return outbox.Receipt{}, outbox.Refuse(outbox.BadMessage, "compress or split the file",
				"%q is larger than the limit of %d MB on %s", file.Name, limit/1e6, account.Channel.Name)
		}
	}

	if err := to.bridge.courier.outbox.Add(to.Destination, r, contents); err != nil {
		return outbox.Receipt{}, err
	}
	to.bridge.courier.wake(to.Queue())
	return outbox.Receipt{Channel: account.Channel.Name, To: to.User}, nil
}

// recipientOf returns the person whom a request names, or else the chat of its turn, or else the only person.
func (h *Hub) recipientOf(r outbox.Request) (recipient, error) {
	named := strings.TrimSpace(r.To)
	if to, running := h.turnChats.lookUp(r.Chat); running && named == "" {
		return to, nil
	}
	everyone, err := h.people()
	if err != nil {
		return recipient{}, err
	}

	var matches []recipient
	var ids []string
	for _, person := range everyone {
		ids = append(ids, person.String())
		if named == "" || strings.EqualFold(named, person.User) || strings.EqualFold(named, person.String()) {
			matches = append(matches, person)
		}
	}
	slices.Sort(ids)
	choose := "add --to with one of " + strings.Join(ids, ", ")
	var byDefault []recipient
	if len(matches) == 1 {
		byDefault = matches
	}
	switch {
	case named == "" && r.Chat == UnknownChat && h.turnChats.anyBut(byDefault):
		// A guess could show a private file to a group.
		err = outbox.Refuse(outbox.BadRecipient,
			"in a chat, put BERTH_CHAT=ID before the command, as your instructions show; otherwise "+choose,
			"the command does not say which chat it is for")
	case len(matches) == 1:
		return matches[0], nil
	case len(everyone) == 0:
		err = outbox.Refuse(outbox.BadRecipient, "let someone in with `berth pair`", "nobody may talk to the bot yet")
	case len(matches) == 0:
		err = outbox.Refuse(outbox.BadRecipient, choose, "%.40q is not someone who may talk to the bot", named)
	default:
		err = outbox.Refuse(outbox.BadRecipient, choose, "the message could go to more than one person")
	}
	return recipient{}, err
}

// people returns the private chat of everyone who may talk to one of the bots.
func (h *Hub) people() (people []recipient, err error) {
	h.mu.Lock()
	bridges, broken := slices.Collect(maps.Values(h.bridges)), h.broken
	h.mu.Unlock()
	if len(bridges) == 0 && len(broken) > 0 {
		return nil, broken[0].Error
	} else if len(bridges) == 0 {
		return nil, outbox.Refuse(outbox.NoChannel, "add one with `berth onboard --channel`, on the host",
			"the sandbox has no chat channel")
	}
	paired, err := h.grants.List()
	if err != nil {
		return nil, err
	}

	for _, b := range bridges {
		channel := b.account().Channel
		users := slices.Clone(channel.Users)
		for _, grant := range paired {
			if grant.Channel == channel.Name && !slices.Contains(users, grant.User) {
				users = append(users, grant.User)
			}
		}
		for _, user := range users {
			people = append(people, recipient{b, outbox.Destination{User: user, Direct: true}})
		}
	}
	return people, nil
}
