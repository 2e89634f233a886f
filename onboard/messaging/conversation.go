package messaging

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// The notices that the bridge sends without asking the agent.
const (
	noticeFull  = "Too many messages are waiting, so this one was not passed on. Please send it again later."
	noticeEmpty = "The agent finished without a reply."
	noticeCut   = "The agent was interrupted while working on your message%s. It may have done part of the work, " +
		"so it was not run again. Ask the agent how far it got, or send the message again."
	noticeMedia = "I cannot pass %s on to the agent, so this message was not read. Please send text."
)

// wake carries out a conversation's commands, and makes sure that each of its lanes has its one worker, which keeps
// the messages in order.
func (b *bridge) wake(at Address) {
	// Not left to the worker, which may be waiting out a rate limit. If this fails, the worker tries again.
	_ = b.runCommands(at)

	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range []lane{{at, true}, {at, false}} {
		if !b.working[l] {
			b.working[l] = true
			b.tasks.Go(func() { b.work(l) })
		}
	}
}

func (b *bridge) work(at lane) {
	for pause := time.Duration(0); b.ctx.Err() == nil; {
		b.mu.Lock()
		e, found := b.inbox.next(at)
		if !found {
			delete(b.working, at)
		}
		b.mu.Unlock()
		if !found {
			return
		}
		err := b.advance(e)
		if err == nil || b.ctx.Err() != nil || !b.inbox.isOpen(e.Key) {
			pause = 0
			continue
		}
		failure := b.account().Explain(err)
		b.log.Warn("reply delayed", "chat", at.Chat, "error", failure)
		pause = backOff(b.ctx, pause, failure.Wait)
	}
}

// advance moves a message to its next stage. After a crash, it continues from the recorded stage.
func (b *bridge) advance(e entry) error {
	answer := func(reply string) error {
		return b.inbox.record(progress{Key: e.Key, Stage: answered, Reply: reply})
	}
	switch {
	case e.Stage == answered || e.Stage == sending:
		if e.Stage == answered && e.command() == "" && !b.courier.awaitSends(e.Message) {
			return b.ctx.Err()
		}
		return b.sendPart(e)
	case e.Stage != waiting:
		return answer(fmt.Sprintf(noticeCut, quoted(e.Text)))
	case e.command() != "":
		return b.runCommands(e.Address)
	case e.mayContinue():
		return b.inbox.joinPieces(b.ctx, e.Message)
	case e.Attachment != "" && e.isEmpty():
		return answer(fmt.Sprintf(noticeMedia, e.Attachment))
	case e.isEmpty():
		return answer(noticeStart)
	}
	reply, err := b.turn(e)
	if errors.Is(err, errNoLongerAllowed) {
		b.log.Info("message dropped", "reason", err, "sender", e.Sender)
		return b.inbox.record(progress{Key: e.Key, Stage: done})
	}
	if err != nil {
		return err
	}
	return answer(reply)
}

var errNoLongerAllowed = errors.New("the sender or the group is no longer allowed")

// quoted reminds a sender which of their messages is meant.
func quoted(text string) string {
	if text == "" {
		return ""
	}
	if short := fmt.Sprintf("%.60s", text); short != text {
		text = short + "…"
	}
	return " “" + text + "”"
}

// turn runs the agent. Its error means that nothing is known of the outcome.
func (b *bridge) turn(e entry) (string, error) {
	account := b.account()
	ctx, end := b.beginTurn(e)
	defer end()

	select {
	case b.hub.turns <- struct{}{}:
		defer func() { <-b.hub.turns }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	ask, err := b.hub.agent(ctx)
	if err != nil {
		return "", err
	}
	// The rules may have changed while the message waited.
	now := b.account().Channel
	if allowed, err := b.allows(now, e.Sender); !allowed || !inAllowedPlace(now, e.Message) {
		return "", cmp.Or(err, errNoLongerAllowed)
	}
	deliveries, err := b.deliverFiles(ctx, e.Message)
	if err != nil {
		return "", err
	}
	if err := b.inbox.record(progress{Key: e.Key, Stage: started}); err != nil {
		return "", err
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	began := time.Now()
	conversation := strings.Join([]string{account.Channel.Name, account.Channel.Bot.ID, e.Chat, e.Thread, e.epoch}, ":")
	defer b.hub.turnChats.begin(conversation, b, e.Message)()
	reply, err := ask(ctx, conversation, e.prompt(deliveries))
	b.log.Info("turn", "chat", e.Chat, "sender", e.Sender, "took", time.Since(began).Round(time.Millisecond),
		"failed", err != nil)
	failure, told := errors.AsType[TurnError](err)
	switch {
	case told:
		return string(failure), nil
	case err != nil:
		return "", err
	case strings.TrimSpace(reply) == "":
		reply = noticeEmpty
	}
	return e.omissions(deliveries) + strings.ToValidUTF8(reply, "\uFFFD"), nil
}
