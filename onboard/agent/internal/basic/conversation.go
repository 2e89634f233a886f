package basic

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/journal"
	"berth/onboard/inference/translate"
)

// How much of a conversation goes to the model, and how much is kept, in bytes.
const (
	maxHistory = 128 << 10
	maxKept    = 2 << 20
)

type conversation struct {
	path  string
	lock  *journal.Lock
	log   *journal.Log
	turns []journal.Record
}

// conversationPath names the file by a digest, so that any id is safe.
func conversationPath(home, id string) string {
	return filepath.Join(home, ".berth", "conversations",
		fingerprint.Name(id, 32)+".jsonl")
}

// openConversation waits for any other turn of the same conversation to end.
func openConversation(ctx context.Context, home, id string, kinds ...journal.Kind) (*conversation, error) {
	path := conversationPath(home, id)
	lock, err := journal.WaitLock(ctx, strings.TrimSuffix(path, ".jsonl")+".lock")
	if err != nil {
		return nil, err
	}
	log, turns, err := journal.NewDecoder(kinds...).OpenLog(path)
	if err != nil {
		lock.Unlock()
		return nil, err
	}
	return &conversation{path, lock, log, turns}, nil
}

// latest returns the last of the turns that fit in a number of bytes.
func latest(turns []journal.Record, room int) []journal.Record {
	for i, record := range slices.Backward(turns) {
		encoded, _ := json.Marshal(record)
		if room -= len(encoded); room < 0 {
			return turns[i+1:]
		}
	}
	return turns
}

// recent returns the latest turns that fit in maxHistory. A last turn that does
// not is abridged: a model that refused it would refuse every later turn too.
func (c *conversation) recent() (history [][]translate.Message) {
	for _, record := range latest(c.turns, maxHistory) {
		history = append(history, record.(turn).messages())
	}
	if history == nil && len(c.turns) > 0 {
		return append(history, abridged(c.turns[len(c.turns)-1].(turn).messages()))
	}
	return history
}

// abridged returns the start of a turn's prompt and of its reply.
func abridged(messages []translate.Message) (ends []translate.Message) {
	const most = maxHistory / 4
	if len(messages) == 0 {
		return nil
	}
	for _, message := range []translate.Message{messages[0], messages[len(messages)-1]} {
		text := (&translate.Answer{Parts: message.Parts}).Text()
		if len(text) > most {
			text = strings.ToValidUTF8(text[:most], "") + "\n[the rest was cut]"
		}
		ends = append(ends, textMessage(message.Role, text))
	}
	return ends
}

// add stores a turn. A file that is full gives up its older half, which the model would never be sent.
func (c *conversation) add(messages []translate.Message) error {
	next := turnOf(messages)
	if len(latest([]journal.Record{next}, maxKept/2)) == 0 {
		next = turnOf(abridged(messages))
	}
	if c.turns = append(c.turns, next); len(latest(c.turns, maxKept)) < len(c.turns) {
		return journal.WriteLog(c.path, latest(c.turns, maxKept/2)...)
	}
	return c.log.Append(next)
}

func (c *conversation) close() {
	c.log.Close()
	c.lock.Unlock()
}
