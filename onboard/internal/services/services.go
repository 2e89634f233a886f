// Package services lists the chat services: their variables, and their adapters.
package services

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"berth/onboard/internal/outbound"
	"berth/onboard/internal/services/discord"
	"berth/onboard/internal/services/slack"
	"berth/onboard/internal/services/telegram"
	"berth/onboard/messaging"
	"berth/registry"
)

// A Service is all that sets one apart outside its adapter. A variable that it lacks has no name.
type Service struct {
	Name, Title     string
	Token, AppToken Variable
	Users, Rooms    Variable
	RequireMention  string
	APIURL          string
	// Link opens a chat with the bot and sends the pairing code, given its handle and the code.
	Link string

	adapter func(messaging.Config) messaging.Service
}

// A Variable holds a token or ids, of a form that a pattern checks and a phrase explains.
type Variable struct{ Name, Pattern, Form string }

// All returns every service, by name.
func All() []Service {
	return []Service{{
		Name: "discord", Title: "Discord", adapter: discord.New,
		Token:          Variable{"DISCORD_BOT_TOKEN", `.`, "the token on the Bot page of the Developer Portal"},
		Users:          Variable{"DISCORD_USER_ID", `^\d+$`, "a numeric user id"},
		Rooms:          Variable{"DISCORD_SERVER_ID", `^\d+$`, "a numeric server id"},
		RequireMention: "DISCORD_REQUIRE_MENTION", APIURL: "DISCORD_API_URL",
	}, {
		Name: "slack", Title: "Slack", adapter: slack.New,
		Token:    Variable{"SLACK_BOT_TOKEN", `^(xoxe\.)?xoxb-`, "a bot token, which begins with xoxb-"},
		AppToken: Variable{"SLACK_APP_TOKEN", `^xapp-`, "an app-level token, which begins with xapp-"},
		Users:    Variable{"SLACK_ALLOWED_USERS", `^[UW][A-Z0-9]+$`, "a member id such as U012AB3CD"},
		Rooms:    Variable{"SLACK_ALLOWED_CHANNELS", `^[CGD][A-Z0-9]+$`, "a channel id such as C012AB3CD"},
		APIURL:   "SLACK_API_URL",
	}, {
		Name: "telegram", Title: "Telegram", adapter: telegram.New,
		Token:          Variable{"TELEGRAM_BOT_TOKEN", `^\d+:[\w-]+$`, "a token from @BotFather: digits, a colon and letters"},
		Users:          Variable{"TELEGRAM_ALLOWED_IDS", `^\d+$`, "a numeric user id"},
		RequireMention: "TELEGRAM_REQUIRE_MENTION", APIURL: "TELEGRAM_API_URL",
		Link: "https://t.me/%s?start=%s",
	}}
}

// Names returns those of all services.
func Names() (names []string) {
	for _, s := range All() {
		names = append(names, s.Name)
	}
	return names
}

// LookUp returns a service by its name.
func LookUp(name string) (Service, error) {
	for _, s := range All() {
		if strings.EqualFold(s.Name, name) {
			return s, nil
		}
	}
	return Service{}, fmt.Errorf("no such channel: there are %s", strings.Join(Names(), ", "))
}

// patience is half of the longest that a dead Telegram poll goes unnoticed.
const patience = 15 * time.Second

// Open returns the account of a recorded channel.
func Open(channel registry.Channel, network registry.Network, read outbound.Secrets) (messaging.Account, error) {
	service, serviceErr := LookUp(channel.Name)
	token, tokenErr := read(channel.Token)
	appToken, appErr := read(channel.AppToken)
	transport, err := outbound.Transport(network, read)
	if err := errors.Join(serviceErr, tokenErr, appErr, err); err != nil {
		return messaging.Account{}, err
	}
	config := messaging.Config{Token: token, AppToken: appToken, APIURL: channel.APIURL, Bot: channel.Bot, Transport: transport, Patience: patience}
	return messaging.Account{Channel: channel, Service: service.adapter(config), Config: config}, nil
}
