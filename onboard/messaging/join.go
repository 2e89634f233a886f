package messaging

import (
	"context"
	"slices"
	"strings"
	"time"

	"berth/onboard/internal/bounded"
)

// joinWindow is how long the next piece of a split text or of an album may take to arrive.
const joinWindow = 1500 * time.Millisecond

// joined says that waiting messages are pieces of an earlier one, which takes their content. They are then done.
type joined struct {
	Key    string   `json:"key"`
	Pieces []string `json:"pieces"`
}

func (joined) Format() (string, int) { return "joined", 1 }

// mayContinue reports whether another piece may follow m.
func (m Message) mayContinue() bool { return m.Continued || m.Group != "" }

// continues reports whether m is the piece after last.
func (m Message) continues(last Message) bool {
	if m.Address != last.Address || m.Sender != last.Sender || m.command() != "" {
		return false
	}
	if last.Group != "" {
		return m.Group == last.Group
	}
	return last.Continued && m.Forwarded == nil && m.Received.Sub(last.Received) < joinWindow
}

// join returns m with the content of its next piece.
func (m Message) join(piece Message) Message {
	m.Text, m.Files = joinText(m.Text, piece.Text), slices.Concat(m.Files, piece.Files)
	if m.Forwarded != nil && piece.Forwarded != nil {
		whole := *m.Forwarded
		whole.Text = joinText(whole.Text, piece.Forwarded.Text)
		whole.Files = slices.Concat(whole.Files, piece.Forwarded.Files)
		m.Forwarded = &whole
	}
	if m.Attachment == "" {
		m.Attachment = piece.Attachment
	}
	return m
}

// joinText puts a line break between pieces, since a service drops the white space at which it splits.
func joinText(first, second string) string { return strings.Trim(first+"\n"+second, "\n") }

// joinPieces waits until no more pieces of a message can come, and makes them one message.
func (in *inbox) joinPieces(ctx context.Context, first Message) error {
	for waited := -1; ctx.Err() == nil; {
		pieces, last := in.piecesAfter(first)
		wait := min(joinWindow-time.Since(last.Received), joinWindow)
		if !last.mayContinue() || wait <= 0 || len(pieces) == waited {
			return in.record(joined{first.key(), pieces})
		}
		waited = len(pieces)
		bounded.Pause(ctx, wait)
	}
	return ctx.Err()
}

// piecesAfter returns the keys of the pieces that have followed a message so far, and the last piece.
func (in *inbox) piecesAfter(first Message) (keys []string, last Message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	last = first
	for _, e := range in.open[in.indexOf(first.key())+1:] {
		if e.Stage == waiting && e.continues(last) {
			keys, last = append(keys, e.Key), e.Message
		}
	}
	return keys, last
}

// awaits reports whether m is the next piece of a waiting message. In a group, only one piece has the mention.
func (in *inbox) awaits(m Message) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.ContainsFunc(in.open, func(e *entry) bool { return e.Stage == waiting && m.continues(e.Message) })
}

func (in *inbox) foldJoined(r joined) {
	first := in.indexOf(r.Key)
	if first < 0 {
		return
	}
	whole := in.open[first]
	whole.Continued, whole.Group = false, ""
	for _, key := range r.Pieces {
		if i := in.indexOf(key); i >= 0 {
			whole.Message = whole.join(in.open[i].Message)
			in.open, in.receipts = slices.Delete(in.open, i, i+1), append(in.receipts, key)
		}
	}
	whole.Message = whole.limited()
}

// albumPieces are the latest pieces of albums that did not mention the bot, since the caption of a later piece may.
// They are kept only in memory: most are not meant for the agent.
type albumPieces []Message

func (a *albumPieces) remember(m Message) {
	const most = 100
	if m.Group != "" {
		*a = append((*a)[max(0, len(*a)+1-most):], m)
	}
}

// takeBefore returns the pieces of m's album, and forgets them.
func (a *albumPieces) takeBefore(m Message) (pieces []Message) {
	*a = slices.DeleteFunc(*a, func(piece Message) bool {
		if !m.continues(piece) {
			return false
		}
		pieces = append(pieces, piece)
		return true
	})
	return pieces
}
