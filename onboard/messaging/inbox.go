package messaging

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"berth/journal"
)

// An inbox remembers this many answered messages, which is far more than any service sends again.
const rememberedMessages = 5000

// received is a message that is to be answered.
type received struct {
	Message Message `json:"message"`
}

// progress says how far a message has got. Each record replaces the one before.
type progress struct {
	Key   string `json:"key"`
	Stage stage  `json:"stage"`
	Reply string `json:"reply,omitempty"` // with the stage "answered"
	Sent  int    `json:"sent,omitempty"`  // parts of the reply
	// Formatted says that Sent counts the parts of markup.Render. Version 1 has no such member.
	Formatted bool `json:"formatted,omitempty"`
}

type stage string

const (
	waiting  stage = ""
	started  stage = "started" // its turn may have had effects, and never runs again
	answered stage = "answered"
	sending  stage = "sending"
	done     stage = "done"
)

// passed is a message that was not for the agent. It is recorded so that fetching the service's history does not
// deliver it again later, when the rules may have changed.
type passed struct {
	Chat string `json:"chat"`
	ID   string `json:"id"`
}

// restart gives a conversation's epoch, for the messages that follow. Receiving a /new changes the epoch too.
type restart struct {
	Address Address `json:"address"`
	Epoch   string  `json:"epoch"`
}

// summary is what compacting keeps of the messages that are done.
type summary struct {
	Done   []string  `json:"done"`
	Latest []Message `json:"latest"`
}

func (received) Format() (string, int) { return "received", 2 }
func (progress) Format() (string, int) { return "progress", 2 }
func (passed) Format() (string, int)   { return "passed", 1 }
func (restart) Format() (string, int)  { return "restart", 1 }
func (summary) Format() (string, int)  { return "summary", 1 }

func inboxKinds() []journal.Kind {
	return []journal.Kind{journal.KindOf[received](), journal.KindOf[progress](), journal.KindOf[passed](),
		journal.KindOf[restart](), journal.KindOf[summary](), journal.KindOf[joined](), journal.KindOf[progressMessage]()}
}

// An entry is a message that is not done.
type entry struct {
	Message
	progress
	epoch string // that of its conversation when it arrived
}

// An inbox is the durable queue of one bot. Its one writer is the published sandbox's gateway.
type inbox struct {
	path    string
	decoder journal.Decoder

	mu       sync.Mutex
	log      *journal.Log // nil after a failed write, until the file has been read again
	written  int          // roughly the bytes since the last compaction
	open     []*entry     // in order of arrival
	receipts []string
	seen     map[string]bool
	epochs   map[Address]string
	latest   map[string]Message
	showing  []progressMessage // those that are not gone
}

func openInbox(path string, kinds ...journal.Kind) (*inbox, error) {
	in := &inbox{path: path, decoder: journal.NewDecoder(kinds...)}
	return in, in.load()
}

func (in *inbox) load() error {
	log, records, err := in.decoder.OpenLog(in.path)
	if err != nil {
		return err
	}
	in.log, in.written, in.open, in.receipts, in.showing = log, 0, nil, nil, nil
	in.seen, in.epochs, in.latest = map[string]bool{}, map[Address]string{}, map[string]Message{}
	for _, record := range records {
		in.fold(record)
	}
	return nil
}

func (in *inbox) fold(record journal.Record) {
	const overhead = 150
	in.written += overhead
	switch r := record.(type) {
	case received:
		m := r.Message
		in.written += m.size()
		if m.command() == commandNew {
			in.epochs[m.Address] = m.ID
		}
		in.seen[m.key()] = true
		in.open = append(in.open, &entry{Message: m, progress: progress{Key: m.key()}, epoch: in.epochs[m.Address]})
		in.latest[m.Chat] = m.withoutContent()
	case joined:
		in.foldJoined(r)
	case progress:
		in.written += len(r.Reply)
		i := in.indexOf(r.Key)
		if i >= 0 && r.Stage == done {
			in.open, in.receipts = slices.Delete(in.open, i, i+1), append(in.receipts, r.Key)
		} else if i >= 0 {
			r.Reply = cmp.Or(r.Reply, in.open[i].Reply)
			in.open[i].progress = r
		}
	case progressMessage:
		if r.Gone {
			r.Gone = false
			in.showing = slices.DeleteFunc(in.showing, func(m progressMessage) bool { return m == r })
		} else {
			in.showing = append(in.showing, r)
		}
	case passed:
		m := in.latest[r.Chat]
		m.ID = r.ID
		in.latest[r.Chat] = m
	case restart:
		in.epochs[r.Address] = r.Epoch
	case summary:
		in.receipts = r.Done
		for _, key := range r.Done {
			in.seen[key] = true
		}
		for _, m := range r.Latest {
			in.latest[m.Chat] = m
		}
	}
}

// append writes a record. The caller must hold the lock.
func (in *inbox) append(records ...journal.Record) error {
	if in.log == nil {
		if err := in.load(); err != nil {
			return err
		}
	}
	if err := in.log.Append(records...); err != nil {
		in.log.Close()
		in.log = nil
		return err
	}
	for _, record := range records {
		in.fold(record)
	}
	// Compacting has to free most of the file, or a long queue would be rewritten for each message.
	if in.written > 2<<20+2*in.held() {
		_ = in.compact() // the log is whole either way
	}
	return nil
}

func (in *inbox) held() (bytes int) {
	for _, e := range in.open {
		bytes += e.size() + len(e.Reply) + 300
	}
	return bytes
}

func (in *inbox) compact() error {
	var records []journal.Record
	for _, e := range in.open {
		records = append(records, restart{e.Address, e.epoch}, received{e.Message}, e.progress)
	}
	for address, epoch := range in.epochs {
		records = append(records, restart{address, epoch})
	}
	for _, m := range in.showing {
		records = append(records, m)
	}
	records = append(records, summary{in.receipts[max(0, len(in.receipts)-rememberedMessages):],
		slices.Collect(maps.Values(in.latest))})
	in.log.Close()
	in.log = nil
	if err := journal.WriteLog(in.path, records...); err != nil {
		return err
	}
	return in.load()
}

func (in *inbox) record(records ...journal.Record) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.append(records...)
}

// The most that may wait for the agent.
const (
	maxQueue      = 200 // messages in one conversation
	maxInbox      = 2000
	maxInboxBytes = 8 << 20
)

// add queues a message unless it is a duplicate. If the queue is full the message is recorded as done, so that it is
// rejected only once.
func (in *inbox) add(m Message) (kept, full bool, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.log == nil {
		err = in.load()
	}
	if err != nil || in.seen[m.key()] {
		return false, false, err
	}
	queue, own := 0, m.lane()
	for _, e := range in.open {
		if e.Address == m.Address && e.lane() == own {
			queue++
		}
	}
	// A full inbox still takes commands, since /stop is the way to empty it.
	if queue >= maxQueue || !own.commands && (len(in.open) >= maxInbox || in.held() >= maxInboxBytes) {
		return false, true, in.append(received{m.withoutContent()}, progress{Key: m.key(), Stage: done})
	}
	return true, false, in.append(received{m})
}

// pass notes a message that is dropped, in a chat that the inbox knows.
func (in *inbox) pass(m Message) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if _, known := in.latest[m.Chat]; !known {
		return nil
	}
	return in.append(passed{m.Chat, m.ID})
}

// next returns a lane's oldest message that is not done.
func (in *inbox) next(at lane) (e entry, found bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if i := slices.IndexFunc(in.open, func(e *entry) bool { return e.lane() == at }); i >= 0 {
		return *in.open[i], true
	}
	return entry{}, false
}

// openIn returns the messages that are not done in a chat and its threads, in order of arrival.
func (in *inbox) openIn(chat string) (entries []entry) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, e := range in.open {
		if e.Chat == chat {
			entries = append(entries, *e)
		}
	}
	return entries
}

func (in *inbox) isOpen(key string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.indexOf(key) >= 0
}

func (in *inbox) addresses() (all []Address) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, e := range in.open {
		all = append(all, e.Address)
	}
	return all
}

func (in *inbox) latestMessages() []Message {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Collect(maps.Values(in.latest))
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.log != nil {
		in.log.Close()
	}
}

func (in *inbox) indexOf(key string) int {
	return slices.IndexFunc(in.open, func(e *entry) bool { return e.Key == key })
}
