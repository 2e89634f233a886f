package gateway

import (
	"context"
	"errors"
	"fmt"

	"berth/onboard/agent"
	"berth/onboard/gateway/masking"
	"berth/onboard/internal/services"
	"berth/onboard/messaging"
	"berth/runtime/link"
)

// setBridges runs the channels of a config. One whose token cannot be read is left out, and so is reported as down.
func (g *gateway) setBridges(c *config, reconnect bool) {
	var accounts []messaging.Account
	for _, channel := range c.channels {
		account, err := services.Open(channel, c.settings.Network, g.home.ReadSecret)
		if err != nil {
			g.log.Error("channel down", "channel", channel.Name, "error", err)
			continue
		}
		account.DescribeModel = g.describeModel
		accounts = append(accounts, account)
	}
	g.hub.Set(accounts, reconnect)
}

// readyAgent waits for the guest's answer, so that a turn is not marked as started when it could not start.
func (g *gateway) readyAgent(ctx context.Context) (messaging.Ask, error) {
	guest, _, err := g.guest.awaitAnswer(ctx)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, conversation, prompt string) (string, error) {
		if err := g.beforeTurn(ctx, prompt); err != nil {
			return "", err
		}

		c := g.config.Load()
		endWatch := g.watches.begin()
		reply, err := c.agent.Ask(ctx, guest, g.egress.WithProviderTools(c.settings),
			agent.Turn{Prompt: prompt, Conversation: conversation, Chat: messaging.ChatID(conversation)})
		traffic := endWatch()
		err = traffic.blame(err)
		notice := noAnswerNotice(err, g.ref.Name)
		switch {
		case notice != "":
			g.log.Warn("turn failed", "error", err.Error())
			if reply = traffic.trim(reply, err); reply != "" {
				return reply + "\n\n" + notice, nil
			}
			err = messaging.TurnError(notice)
		case errors.Is(err, agent.ErrTurnTimedOut):
			err = messaging.TurnError(fmt.Sprintf("The agent did not finish within %s, and was stopped. It may "+
				"have done part of the work. Ask it to go on, or to take a smaller step.",
				c.settings.TurnTimeout.Or(agent.DefaultTurnTimeout)))
		case errors.Is(err, agent.ErrTurnFailed), errors.Is(err, link.ErrServiceFailing):
			// Other people may read the chat, so the cause is only written to the log.
			g.log.Warn("turn failed", "error", fmt.Sprintf("%.300s", masking.Error(err, c.settings, g.home.ReadSecret)))
			err = messaging.TurnError("The agent failed on this message. Send it again, or send /new first. " +
				"If this goes on, " + askOwner("logs", g.ref.Name))
		}
		return reply, err
	}, nil
}

// describeModel is the model's line in the answer to /status.
func (g *gateway) describeModel() string {
	c := g.config.Load()
	return modelNotice(c.settings.Route.Model, c.router.Status(), g.ref.Name)
}

// beforeTurn takes the checkpoint of a chat's turn. Its error keeps the turn from running.
func (g *gateway) beforeTurn(ctx context.Context, prompt string) error {
	if !g.config.Load().settings.Repo.Exists() {
		return nil
	}

	warning, err := g.checkpoint(ctx, prompt)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		g.log.Warn("turn refused", "error", err)
		return messaging.TurnError("The files could not be saved for undo, so this message was not passed on. " +
			"Send it again. If this goes on, " + askOwner("logs", g.ref.Name))
	case warning != "":
		g.log.Warn("no checkpoint", "reason", warning)
	}
	return nil
}
