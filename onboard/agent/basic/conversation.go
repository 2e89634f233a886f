package basic

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/journal"
	"berth/onboard/inference"
)

// maxHistory is how much of a conversation goes to the model, in bytes.
const maxHistory = 128 << 10

// A turn is stored whole or not at all, so that no call is ever without its result.
type turn struct {
	Messages []inference.Message `json:"messages"`
}

func (turn) Format() (string, int) { return "turn", 1 }

func kinds() []journal.Kind { return []journal.Kind{journal.KindOf[turn]()} }

type conversation struct {
	lock  *journal.Lock
	log   *journal.Log
	turns []journal.Record
}

// conversationPath names the file by a digest, so that any id is safe.
func conversationPath(home, id string) string {
	return filepath.Join(home, ".berth", "conversations", strings.TrimPrefix(fingerprint.Sum([]byte(id)), "sha256:")[:32]+".jsonl")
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
	return &conversation{lock, log, turns}, nil
}

// recent returns the latest turns that fit in maxHistory. A last turn that does
// not is abridged: a model that refused it would refuse every later turn too.
func (c *conversation) recent() (history []inference.Message) {
	size := 0
	for _, record := range slices.Backward(c.turns) {
		encoded, _ := json.Marshal(record)
		if size += len(encoded); size <= maxHistory {
			history = slices.Concat(record.(turn).Messages, history)
			continue
		}
		if history == nil {
			return record.(turn).abridged()
		}
		break
	}
	return history
}

// abridged returns the start of the prompt and of the reply.
func (t turn) abridged() []inference.Message {
	const most = maxHistory / 4
	ends := []inference.Message{t.Messages[0], t.Messages[len(t.Messages)-1]}
	for i, m := range ends {
		if len(m.Text) > most {
			ends[i].Text = strings.ToValidUTF8(m.Text[:most], "") + "\n[the rest was cut]"
		}
	}
	return ends
}

func (c *conversation) add(messages []inference.Message) error { return c.log.Append(turn{messages}) }

func (c *conversation) close() {
	c.log.Close()
	c.lock.Unlock()
}
