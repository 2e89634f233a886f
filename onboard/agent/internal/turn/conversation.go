package turn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"berth/fingerprint"
	"berth/journal"
)

// A mapping says which session of the agent a conversation is.
type mapping struct {
	Session string `json:"session"`
}

func (mapping) Format() (string, int) { return "agent-session", 1 }

func kinds() []journal.Kind { return []journal.Kind{journal.KindOf[mapping]()} }

type conversation struct {
	lock    *journal.Lock
	path    string
	session string // empty until a turn has finished
}

// conversationPath names the file by a digest, so that any id is safe. The home
// folder outlives a change of agent, and one agent cannot continue another's session.
func conversationPath(home, agent, id string) string {
	return filepath.Join(home, ".berth", "sessions", agent,
		fingerprint.Name(id, 32)+".json")
}

// openConversation waits for any other turn of the same conversation to end.
func openConversation(ctx context.Context, home, agent, id string, kinds ...journal.Kind) (*conversation, error) {
	path := conversationPath(home, agent, id)
	lock, err := journal.WaitLock(ctx, strings.TrimSuffix(path, ".json")+".lock")
	if err != nil {
		return nil, err
	}
	record, err := journal.NewDecoder(kinds...).ReadDocument(path)
	stored, _ := record.(mapping)
	if err == nil && !safeSessionID(stored.Session) {
		err = &journal.DamagedError{Path: path, Err: errors.New("it has no session id")}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		lock.Unlock()
		return nil, fmt.Errorf("%w; remove that file to start a new conversation", err)
	}
	return &conversation{lock, path, stored.Session}, nil
}

func (c *conversation) record(session string) error {
	if session == c.session {
		return nil
	}
	return journal.WriteDocument(c.path, mapping{session})
}

func (c *conversation) close() { c.lock.Unlock() }

// safeSessionID reports whether an id can be a command's argument without being mistaken for a flag.
func safeSessionID(id string) bool {
	return regexp.MustCompile(`^\w[\w.:/@=+-]{0,255}$`).MatchString(id)
}

// newSessionID returns a random UUID, the one form that every agent takes.
func newSessionID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
