// Package agent knows the agents, as data, and runs one turn of one in a sandbox.
package agent

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
)

//go:embed agents.json
var agentsJSON []byte

// Default is the agent of a sandbox that names none.
const Default = "basic"

// An Agent is a program that answers a prompt with the model's help.
type Agent struct {
	Name    string         `json:"name"`
	Title   string         `json:"title"`
	Version string         `json:"version"`
	APIs    []registry.API `json:"apis"`
	Needs   []string       `json:"needs"` // programs that the image must have
	// Turn reads a prompt on stdin and prints the reply. Its {words} are filled in.
	Turn []string `json:"turn"`
}

// All returns every agent.
func All() []Agent {
	var all []Agent
	if err := json.Unmarshal(agentsJSON, &all); err != nil {
		panic(err) // the file is embedded
	}
	return all
}

// LookUp returns the agent called NAME or NAME@VERSION.
func LookUp(text string) (Agent, error) {
	name, version, pinned := strings.Cut(text, "@")
	var known []string
	for _, a := range All() {
		if strings.EqualFold(a.Name, name) && (!pinned || version == a.Version) {
			return a, nil
		}
		known = append(known, a.Name+"@"+a.Version)
	}
	return Agent{}, fmt.Errorf("no such agent: this build has %s", strings.Join(known, ", "))
}

// ErrNoSharedAPI says that an agent cannot talk to a route's endpoint.
var ErrNoSharedAPI = errors.New("the agent speaks none of the endpoint's APIs")

// API returns the endpoint's first API that the agent speaks.
func (a Agent) API(probe registry.Probe) (registry.API, error) {
	for _, api := range probe.APIs {
		if slices.Contains(a.APIs, api) {
			return api, nil
		}
	}
	return "", fmt.Errorf("%w: %s speaks %v, and the endpoint %v", ErrNoSharedAPI, a.Name, a.APIs, probe.APIs)
}

// The limits of a turn.
const (
	DefaultTurnTimeout = 10 * time.Minute
	MaxPrompt          = 1 << 20
	MaxConversationID  = 256
	maxReply           = 1 << 20
)

// The ways in which a turn fails.
var (
	ErrTurnFailed   = errors.New("the agent's turn failed")
	ErrTurnTimedOut = errors.New("the agent's turn took too long")
)

// A Turn is one prompt. Turns with the same Conversation share their history.
type Turn struct{ Prompt, Conversation string }

// Ask runs a turn and returns the reply, which is untrusted text.
func (a Agent) Ask(ctx context.Context, guest *link.Client, settings registry.Settings, turn Turn) (string, error) {
	api, err := a.API(settings.Route.Probe)
	if err != nil {
		return "", err
	}
	fill := strings.NewReplacer("{berth}", runtime.GuestPath, "{api}", string(api), "{conversation}", turn.Conversation,
		"{tools}", fmt.Sprint(settings.Route.Probe.Tools != registry.ToolsRefused))
	argv := make([]string, len(a.Turn))
	for i, word := range a.Turn {
		argv[i] = fill.Replace(word)
	}
	limit := settings.TurnTimeout.Or(DefaultTurnTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w: it was ended after %s", ErrTurnTimedOut, limit))
	defer cancel()
	reply, complaint := &link.Capture{Limit: maxReply}, &link.Capture{Limit: 2000}
	status, err := guest.Run(ctx, link.Command{Argv: argv, Stdin: strings.NewReader(turn.Prompt), Stdout: reply, Stderr: complaint})
	switch {
	case err != nil:
		return "", err
	case status != 0:
		return "", fmt.Errorf("%w with status %d: %s", ErrTurnFailed, status, strings.TrimSpace(complaint.String()))
	case reply.Dropped() > 0:
		return strings.ToValidUTF8(reply.String(), "") + fmt.Sprintf("\n[cut at the limit of %d MiB]", maxReply>>20), nil
	}
	return strings.TrimSuffix(reply.String(), "\n"), nil
}
