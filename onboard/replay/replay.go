// Package replay records an agent's turn on a tape, and plays it again with no provider.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"berth/onboard/agent"
	"berth/onboard/fault"
	"berth/onboard/gateway"
	"berth/onboard/gateway/environment"
	"berth/onboard/internal/session"
	"berth/onboard/remedy"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/onboard/tape"
	"berth/onboard/throwaway"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
	"berth/runtime/snapshot"
)

// longestTapeDeadline is the most that a tape may ask for. A flag may ask for more.
const longestTapeDeadline = registry.Duration(time.Hour)

// A Request is one command line of `berth replay`. What is empty is as recorded.
type Request struct {
	Tape                 string
	Runtime, Image       string
	Timeout, ToolTimeout time.Duration
}

// The verdicts of a replay.
const (
	Matched  = "matched"
	Diverged = "diverged"
)

// A Replayed is how a replay went.
type Replayed struct {
	Verdict    string           `json:"verdict"`
	Plan       string           `json:"plan"` // its digest
	Agent      string           `json:"agent"`
	Model      string           `json:"model"`
	Runtime    string           `json:"runtime"`
	Exchanges  int              `json:"exchanges"`
	Files      int64            `json:"files"` // in the recorded workspace
	Divergence *tape.Divergence `json:"divergence,omitempty"`
	Failure    string           `json:"failure,omitempty"`   // of the recorded turn
	CutShort   bool             `json:"cut_short,omitempty"` // the tape lacks the turn's end, so no file was compared
	Warnings   []string         `json:"warnings,omitempty"`
}

// commandLine returns the request as it was typed, for a remedy.
func (q Request) commandLine() fault.CommandLine {
	return fault.NewCommandLine("replay", q.Tape).
		WithValue("runtime", q.Runtime).
		WithValue("image", q.Image).
		WithDuration("timeout", q.Timeout).
		WithDuration("tool-timeout", q.ToolTimeout)
}

// A player plays one tape. Its sandbox has no name, and nothing about it is recorded.
type player struct {
	state.Store
	asked  Request
	events *report.Reporter
	plan   session.Plan
	agent  agent.Agent
	driver runtime.Driver
	store  *snapshot.Store
	tape   *tape.Tape
}

// Play runs a recorded turn again in a throwaway sandbox. A divergence is a result, and no error.
func Play(ctx context.Context, store state.Store, q Request, sink report.Sink) (Replayed, error) {
	r := player{Store: store, asked: q, events: report.NewReporter(sink)}
	err := withTape(ctx, store, q.Tape, func(t *tape.Tape, objects *snapshot.Store) error {
		r.tape, r.store = t, objects
		return r.execute(ctx)
	})
	divergence, diverged := errors.AsType[*tape.Divergence](err)
	if err != nil && !diverged {
		return Replayed{}, remedy.ExplainStandalone(cmp.Or(context.Cause(ctx), err), q.commandLine())
	}
	result := Replayed{
		Verdict: Matched, Plan: r.tape.PlanDigest, Agent: r.agent.Name,
		Model: r.tape.Plan.Route.Model, Runtime: r.plan.Place.Runtime,
		Exchanges: r.tape.Len(), Files: r.tape.After.Files, Divergence: divergence, Warnings: r.events.Warnings(),
		Failure: string(r.tape.Failure.Message), CutShort: r.tape.CutShort(),
	}
	if diverged {
		result.Verdict = Diverged
	}
	return result, nil
}

func (r *player) execute(ctx context.Context) error {
	if err := r.readPlan(); err != nil {
		return fault.BadTape(r.asked.Tape, err)
	}
	spec, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	box, err := throwaway.Open(ctx, r.driver, spec)
	if err != nil {
		return err
	}
	err = r.play(ctx, box)
	if ending, _ := box.End(ctx); err != nil && ending.OutOfMemory {
		message := fmt.Sprintf("the sandbox ran out of its %d MiB of memory", spec.Limits.Memory>>20)
		return &tape.Divergence{Kind: tape.Turn, Message: message}
	}
	return err
}

// play returns nil if all is as recorded.
func (r *player) play(ctx context.Context, box throwaway.Box) error {
	if err := box.WithFiles(ctx, func(c snapshot.Conn) error {
		return r.store.Unpack(ctx, c, r.tape.Plan.Baseline, snapshot.Home, snapshot.Workspace)
	}); err != nil {
		return err
	}
	// A path of this machine that the turn prints was masked, if it was recorded here.
	redactor, deadlines := ownPaths(r.Store), r.deadlines()
	player, turn := r.tape.Play(ctx, deadlines, redactor)
	gateway.ServeReplay(box.Client, r.plan.Settings.Route.Model, player)
	err := r.ask(turn, box.Client)
	if err = cmp.Or(context.Cause(turn), err, player.End()); errors.Is(err, tape.ErrPlayedOut) {
		return nil
	} else if err != nil {
		return err
	}
	// What the turn left running could keep this from ever ending.
	limit := time.Duration(max(deadlines.Turn, registry.Duration(agent.DefaultTurnTimeout)))
	tooSlow := &tape.Divergence{Kind: tape.Deadline, Message: fmt.Sprint("the workspace could not be read in ", limit)}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, tooSlow)
	defer cancel()
	var workspace snapshot.Tree
	if err := box.WithFiles(ctx, func(c snapshot.Conn) (err error) {
		workspace, err = r.store.Capture(ctx, c, tape.Workspace())
		return err
	}); errors.Is(err, tape.ErrTooLarge) {
		return &tape.Divergence{Kind: tape.File, Message: "the workspace has grown larger than a tape can hold"}
	} else if err != nil {
		return err
	}
	return r.tape.CompareFiles(ctx, workspace, redactor)
}

func (r *player) deadlines() tape.Deadlines {
	recorded := r.tape.Plan.Deadlines
	return tape.Deadlines{
		Turn: cmp.Or(registry.Duration(r.asked.Timeout), min(recorded.Turn, longestTapeDeadline)),
		Tool: cmp.Or(registry.Duration(r.asked.ToolTimeout), min(recorded.Tool, longestTapeDeadline)),
	}
}

func (r *player) ask(ctx context.Context, guest *link.Client) error {
	settings := r.plan.Settings
	settings.TurnTimeout = math.MaxInt64 // The tape's player enforces the deadlines.
	setup, err := environment.Setup(r.agent, r.plan.Inputs, settings, "", r.mask)
	if err == nil {
		err = guest.Setup(ctx, setup)
	}
	if err == nil {
		_, err = r.agent.Ask(ctx, guest, settings, r.turn())
	}
	failedThen := r.tape.Failed() && !r.tape.CutShort()
	switch {
	case failedThen && errors.Is(err, agent.ErrTurnFailed):
		return nil
	case failedThen && err == nil:
		return &tape.Divergence{Kind: tape.Turn, Message: "the turn ended well, but the recorded one failed"}
	case fault.IsAny(agent.ErrTurnFailed, link.ErrServiceFailing)(err):
		return &tape.Divergence{Kind: tape.Turn, Message: err.Error()}
	}
	return err
}
