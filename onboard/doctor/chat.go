package doctor

import (
	"context"
	"errors"
	"slices"

	"berth/journal"
	"berth/onboard/inspect"
	"berth/onboard/messaging"
	"berth/onboard/prose"
	"berth/onboard/state"
)

func (t *target) checkInbox(context.Context) finding {
	damaged := messaging.Damage(t.Home.Chat(t.name), t.Row.Channels)
	if len(damaged) == 0 {
		return passed("the chat pairings and inboxes are intact")
	}
	// The repair moves every damaged file. If one is only from a newer Berth, report it, which prevents the repair.
	judged := max(0, slices.IndexFunc(damaged,
		func(d *journal.DamagedError) bool { return errors.Is(d, journal.ErrNewer) }))
	return t.failed(damaged[judged], func(ctx context.Context, _ *state.Lock) (did string, err error) {
		// Stop the gateway first, or it would keep writing to the files after they are moved.
		handle := t.GatewayOf(t.Row)
		running, _ := handle.Alive()
		if err := handle.Stop(ctx); err != nil {
			return "", err
		}
		for _, damage := range damaged {
			if _, err := t.setAside(damage.Path); err != nil {
				return "", err
			}
		}
		if running {
			if err = handle.Start(t.Self); err == nil {
				_, err = handle.Connect(ctx)
			}
		}
		return "reset the damaged chat files; the old ones are in " + t.Home.Damaged(), err
	})
}

func (t *target) checkChannels(context.Context) finding {
	if len(t.Row.Channels) == 0 {
		return passed("no chat channel is set up")
	}
	if err := inspect.BrokenBridge(t.Row.Channels, t.verdict().report.Bridges); err != nil {
		return t.failed(err, nil)
	}
	return passed(prose.List(t.Row.Channels.Names()) + " connected")
}
