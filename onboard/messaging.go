package onboard

import (
	"cmp"
	"context"
	"slices"

	"berth/onboard/gateway"
	"berth/onboard/inspect"
	"berth/onboard/internal/services"
	"berth/onboard/messaging"
	"berth/onboard/prose"
	"berth/registry"
)

type messagingFacts struct {
	planned, published registry.Channels
	gateway            gateway.Report
	// closed is set when a run that is at work finds a channel that nobody may talk to.
	closed bool
}

func messagingStep() step[messagingFacts] {
	return step[messagingFacts]{(*run).observeMessaging, decideMessaging, (*run).applyMessaging}
}

func (r *run) observeMessaging(ctx context.Context) (f messagingFacts, err error) {
	f = messagingFacts{planned: r.plan.Channels, published: r.Row.Channels}
	// With no channel anywhere, a removal that was cut short is the only thing to look for.
	if len(f.planned)+len(f.published) > 0 || r.writing && r.Session.Attempt > 1 {
		f.gateway = inspect.ReportOf(ctx, r.Store, r.Row)
	}
	r.bridges = f.gateway.Bridges
	if len(f.planned) > 0 && r.writing && !r.request.StartOnly {
		paired, err := r.Pairings(r.Row.Name).List()
		if err != nil {
			return f, err
		}
		f.closed = slices.ContainsFunc(f.planned, func(c registry.Channel) bool {
			pairedHere := func(g messaging.Grant) bool { return g.Channel == c.Name }
			return len(c.Users) == 0 && !slices.ContainsFunc(paired, pairedHere)
		})
	}
	return f, nil
}

func decideMessaging(f messagingFacts) (decision, error) {
	connected := f.gateway.Channels == f.planned.Digest() && inspect.BrokenBridge(f.planned, f.gateway.Bridges) == nil
	switch {
	case f.planned.Digest() != f.published.Digest() || len(f.planned) == 0 && f.gateway.Channels != "":
		return apply("the channels have changed"), nil
	case len(f.planned) == 0:
		return skip("no channel is chosen"), nil
	case !connected:
		return apply("a channel is not connected"), nil
	case f.closed:
		return apply("nobody may talk to the bot yet"), nil
	}
	return skip(prose.List(f.planned.Names()) + " connected"), nil
}

// applyMessaging takes each channel as far as it will go before it reports one that failed.
func (r *run) applyMessaging(ctx context.Context, f messagingFacts, d *decision) error {
	dropped := func(c registry.Channel) bool { return f.planned.Find(c.Name).Name == "" }
	failure := r.publishChannels(ctx, slices.DeleteFunc(slices.Clone(r.Row.Channels), dropped))
	for i := range r.plan.Channels {
		failure = cmp.Or(failure, r.publishChannel(ctx, &r.plan.Channels[i]))
	}
	report, err := r.GatewayOf(r.Row).Connect(ctx)
	if err != nil {
		return cmp.Or(failure, err)
	}
	r.bridges = report.Bridges
	if err := cmp.Or(failure, inspect.BrokenBridge(r.Row.Channels, report.Bridges)); err != nil {
		return err
	}
	d.reason = prose.List(r.Row.Channels.Names()) + " connected"
	if len(r.Row.Channels) == 0 {
		d.reason = "the channels are removed"
	}
	if f.closed {
		r.pairing, err = NewPairing(ctx, r.Store, r.Row)
	}
	return err
}

// publishChannel checks the tokens with the service, and then claims the bot.
func (r *run) publishChannel(ctx context.Context, channel *registry.Channel) error {
	if !channel.Checked() {
		account, err := services.Open(*channel, r.plan.Settings.Network, r.keyring.Read)
		if err != nil {
			return err
		}
		if channel.Bot, err = account.Service.Identify(ctx); err != nil {
			return account.Explain(err)
		}
	}

	replaced := func(c registry.Channel) bool { return c.Name == channel.Name }
	all := slices.DeleteFunc(slices.Clone(r.Row.Channels), replaced)
	all = append(all, *channel)
	slices.SortFunc(all, func(a, b registry.Channel) int { return cmp.Compare(a.Name, b.Name) })
	// A bot that is another's leaves the journal's plan unchecked, so that a resume reads the token again.
	if err := r.publishChannels(ctx, all); err != nil || r.leaveSession || SamePlan(*r.Session.Plan, r.plan) {
		return err
	}
	return r.savePlan()
}

func (r *run) publishChannels(ctx context.Context, channels registry.Channels) error {
	if channels.Digest() == r.Row.Channels.Digest() {
		return nil
	}
	return r.commit(ctx, r.Row.Connect(r.Session.Owner(), channels))
}
