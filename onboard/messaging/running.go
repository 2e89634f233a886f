package messaging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"berth/onboard/internal/bounded"
	"berth/onboard/messaging/markup"
)

// defaultHeartbeat is how long a turn runs before its progress message appears, and how often that is edited.
const defaultHeartbeat = 30 * time.Second

// A runningTurn is a message that a worker has taken up. It may still be waiting for the agent.
type runningTurn struct {
	began  time.Time
	cancel func()
}

// beginTurn shows the chat that a message is being worked on, until end is called. /stop cancels the context.
func (b *bridge) beginTurn(e entry) (ctx context.Context, end func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	began := time.Now()
	b.mu.Lock()
	b.running[e.Key] = runningTurn{began, cancel}
	b.mu.Unlock()

	// A /stop closes the message and then looks for its turn, so either it finds this turn or this check fails.
	if b.inbox.isOpen(e.Key) {
		b.tasks.Go(func() { b.account().Service.Working(ctx, e.Message) })
		b.tasks.Go(func() { b.showProgress(ctx, e.Address, began) })
	} else {
		cancel()
	}

	return ctx, func() {
		cancel()
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.running, e.Key)
	}
}

func (b *bridge) turnOf(key string) (runningTurn, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	turn, ok := b.running[key]
	return turn, ok
}

// showProgress keeps one message in the chat up to date while a long turn runs, and deletes it afterwards.
func (b *bridge) showProgress(turn context.Context, at Address, began time.Time) {
	// A request outlives the turn. If it were cancelled, the message might be posted and its id never learned.
	request := func(do func(context.Context, Service) error) (wait time.Duration, err error) {
		account := b.account()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(turn), account.Config.Timeout)
		defer cancel()
		if err = do(ctx, account.Service); err == nil {
			return 0, nil
		}
		failure := account.Explain(err)
		b.log.Info("progress message failed", "chat", at.Chat, "error", failure)
		return failure.Wait, err
	}

	var id, shown string
	var wait time.Duration
	var err error
	// Undeliverable means that the chat is closed to the bot, or that someone has deleted the message.
	for !errors.Is(err, Undeliverable) {
		bounded.Pause(turn, max(wait, cmp.Or(b.account().Heartbeat, defaultHeartbeat)))
		if turn.Err() != nil {
			break
		}
		text := fmt.Sprintf("Still working after %s. Send /stop to stop.", roughly(time.Since(began)))
		if text == shown {
			continue // Telegram refuses an edit that changes nothing.
		}
		wait, err = request(func(ctx context.Context, service Service) error {
			posted, err := service.ShowProgress(ctx, at, id, markup.Literal(text, service.Traits().Dialect)[0])
			if err != nil {
				return err
			}
			isNew := id == ""
			if id, shown = posted, text; isNew {
				return b.inbox.record(progressMessage{Address: at, ID: id})
			}
			return nil
		})
	}

	if id != "" {
		b.clearProgress(progressMessage{Address: at, ID: id})
	}
}

// A progressMessage is recorded when it is posted and when it is gone, so that the next gateway can delete one that a
// crash left in a chat.
type progressMessage struct {
	Address Address `json:"address"`
	ID      string  `json:"id"`
	Gone    bool    `json:"gone,omitempty"`
}

func (progressMessage) Format() (string, int) { return "progress-message", 1 }

// clearProgress deletes a progress message, and waits out an outage. It tries once even if the gateway is stopping.
func (b *bridge) clearProgress(m progressMessage) {
	for pause := time.Duration(0); ; {
		account := b.account()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(b.ctx), account.Config.Timeout)
		err := account.Service.ClearProgress(ctx, m.Address, m.ID)
		cancel()
		if err == nil {
			break
		}

		failure := account.Explain(err)
		b.log.Info("progress message not deleted", "chat", m.Address.Chat, "error", failure)
		if failure.Fault != Unavailable && failure.Fault != RateLimited {
			break
		}
		if pause = backOff(b.ctx, pause, failure.Wait); b.ctx.Err() != nil {
			return
		}
	}
	m.Gone = true
	_ = b.inbox.record(m) // the next gateway would only try to delete it again
}

// roughly writes a duration as a person would say it.
func roughly(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	}
	return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
}
