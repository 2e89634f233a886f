package messaging

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"berth/onboard/messaging/markup"
	"berth/onboard/messaging/outbox"
)

const (
	uploadTimeout = 10 * time.Minute
	// sendsTimeout is how long a reply waits behind the sends to its chat, so that a stuck upload cannot silence it.
	sendsTimeout = 2 * time.Minute
)

// outboxPath returns the folder of the outbox that goes with an inbox.
func outboxPath(inbox string) string {
	bot := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(inbox), "inbox-"), ".jsonl")
	return filepath.Join(filepath.Dir(inbox), "outbox-"+bot)
}

// A courier delivers a bridge's outbox. It works beside the conversations, so that a send does not wait for the end of
// the turn that made it.
type courier struct {
	bridge *bridge
	outbox *outbox.Outbox

	mu   sync.Mutex
	busy map[outbox.Queue]chan struct{} // closed when the queue is empty
}

// startCourier goes on with the items that were waiting.
func (b *bridge) startCourier(box *outbox.Outbox) {
	b.courier = &courier{bridge: b, outbox: box, busy: map[outbox.Queue]chan struct{}{}}
	for _, item := range box.Waiting() {
		b.courier.wake(item.To.Queue())
	}
}

// wake makes sure that a queue has its one worker.
func (c *courier) wake(queue outbox.Queue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy[queue] == nil && c.bridge.ctx.Err() == nil {
		c.busy[queue] = make(chan struct{})
		c.bridge.tasks.Go(func() { c.work(queue) })
	}
}

// awaitSends waits until what was sent to a message's chat has been delivered, so that the reply comes after it.
// It returns false if the bridge ends first.
func (c *courier) awaitSends(m Message) bool {
	c.mu.Lock()
	emptied := c.busy[destinationOf(m).Queue()]
	c.mu.Unlock()
	if emptied == nil {
		return true
	}

	select {
	case <-emptied:
	case <-time.After(sendsTimeout):
	case <-c.bridge.ctx.Done():
	}
	return c.bridge.ctx.Err() == nil
}

func (c *courier) work(queue outbox.Queue) {
	b := c.bridge
	for pause := time.Duration(0); b.ctx.Err() == nil; {
		c.mu.Lock()
		item, found := c.outbox.Next(queue)
		if !found {
			close(c.busy[queue])
			delete(c.busy, queue)
		}
		c.mu.Unlock()
		if !found {
			return
		}

		err := c.advance(item)
		if errors.Is(err, Undeliverable) || errors.Is(err, NotPermitted) || errors.Is(err, errNoLongerAllowed) {
			b.log.Warn("send dropped", "to", item.To.User, "reason", b.account().Explain(err).Detail)
			err = c.outbox.Remove(item)
		}
		if err == nil || b.ctx.Err() != nil {
			pause = 0
			continue
		}
		failure := b.account().Explain(err)
		b.log.Warn("send delayed", "to", item.To.User, "error", failure)
		pause = backOff(b.ctx, pause, failure.Wait)
	}
}

// advance delivers an item's next part or file and records that, so a crash repeats at most that one.
func (c *courier) advance(item outbox.Item) error {
	account, to := c.bridge.account(), item.To
	allowed, err := c.bridge.allows(account.Channel, to.User)
	if err != nil {
		return err
	}
	if !allowed || !inAllowedPlace(account.Channel, Message{Direct: to.Direct, Room: to.Room}) {
		return errNoLongerAllowed
	}

	address := Address{Chat: to.Chat, Thread: to.Thread}
	if to.Chat == "" {
		ctx, cancel := context.WithTimeout(c.bridge.ctx, account.Config.Timeout)
		defer cancel()
		if address, err = account.Service.DirectChat(ctx, to.User); err != nil {
			return err
		}
		item.To.Chat = address.Chat
	}

	var parts []markup.Part
	if strings.TrimSpace(item.Text) != "" {
		parts = c.bridge.render(item.Text)
	}
	key := fmt.Sprint(item.ID, "/", item.Sent)
	if item.Sent < len(parts) {
		err = c.bridge.post(account, address, parts[item.Sent], key)
	} else if n := item.Sent - len(parts); n < len(item.Files) {
		err = c.upload(account, address, item, n, key)
	}
	if err != nil {
		return err
	}

	if item.Sent++; item.Sent < len(parts)+len(item.Files) {
		return c.outbox.Update(item)
	}
	c.bridge.log.Info("sent", "chat", address.Chat, "to", to.User, "files", len(item.Files))
	return c.outbox.Remove(item)
}

// upload sends an item's nth file. If the service will never take it, the chat is told so.
func (c *courier) upload(account Account, to Address, item outbox.Item, n int, key string) error {
	ctx, cancel := context.WithTimeout(c.bridge.ctx, uploadTimeout)
	defer cancel()
	file, path := item.Files[n], c.outbox.FilePath(item, n)
	_, err := os.Stat(path)
	if err == nil {
		err = account.Service.Upload(ctx, to, OutFile{Name: file.Name, Size: file.Size,
			Open: func() (io.ReadCloser, error) { return os.Open(path) }}, key)
	}

	why := ""
	switch {
	case errors.Is(err, fs.ErrNotExist):
		why = "its copy was deleted"
	case errors.Is(err, NotPermitted), errors.Is(err, TooLarge), errors.Is(err, Undeliverable):
		why = string(account.Explain(err).Fault)
	default:
		return err
	}
	failure := account.Explain(err)
	c.bridge.log.Warn("file not sent", "chat", to.Chat, "error", failure, "fix", failure.Fix)
	notice := fmt.Sprintf("The file `%s` was not sent: %s.", strings.ReplaceAll(file.Name, "`", "'"), why)
	if failure.Fix != "" {
		notice += " To fix that, " + failure.Fix + "."
	}
	return c.bridge.post(account, to, markup.Render(notice, account.Service.Traits().Dialect)[0], key+"/notice")
}
