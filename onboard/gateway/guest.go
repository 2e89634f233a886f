package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"berth/onboard/gateway/egress"
	"berth/onboard/internal/bounded"
	"berth/runtime"
	"berth/runtime/link"
)

// guestLink is the link as it is now: up, down for a reason, or being made.
type guestLink struct {
	mu       sync.Mutex
	client   *link.Client
	evidence runtime.Evidence
	err      error
	changed  chan struct{}
	// handshake is when the guest was first offered the link that is being made. It is zero before that.
	handshake time.Time
}

func (l *guestLink) set(client *link.Client, evidence runtime.Evidence, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.client, l.evidence, l.err = client, evidence, err
	l.handshake = time.Time{}
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *guestLink) current() *link.Client {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.client
}

// await returns the link, or why there is none, once an attempt has ended.
func (l *guestLink) await(ctx context.Context) (*link.Client, runtime.Evidence, error) {
	for {
		l.mu.Lock()
		client, evidence, err, changed := l.client, l.evidence, l.err, l.changed
		l.mu.Unlock()
		if client != nil || err != nil {
			return client, evidence, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, evidence, context.Cause(ctx)
		}
	}
}

// awaitAnswer is await, and then asks the guest: for a while an engine keeps a dead one's streams
// open, and calls it running. One that stays silent keeps its link, since it may only be busy.
func (l *guestLink) awaitAnswer(ctx context.Context) (*link.Client, runtime.Evidence, error) {
	for {
		client, evidence, err := l.await(ctx)
		if err != nil {
			return nil, evidence, err
		}
		if err := client.Ping(ctx); err == nil || errors.Is(err, link.ErrSilent) {
			return client, evidence, err
		}
		client.Close()
		l.forget(client)
	}
}

// probe finds out how the guest is, within guestTimeout. The error says why there is no link to be had.
func (l *guestLink) probe(ctx context.Context) (GuestState, runtime.Evidence, error) {
	limited, cancel := context.WithTimeoutCause(ctx, guestTimeout, errConnecting)
	defer cancel()
	_, evidence, err := l.awaitAnswer(limited)

	switch {
	case err == nil:
		return GuestAnswers, evidence, nil
	case ctx.Err() != nil:
		return "", evidence, context.Cause(ctx)
	case errors.Is(err, link.ErrSilent), errors.Is(err, errConnecting) && l.handshakeOverdue():
		return GuestSilent, evidence, nil
	case errors.Is(err, errConnecting):
		return GuestConnecting, evidence, nil
	}
	return "", evidence, err
}

// beginHandshake records that the link is now waiting for the guest, and no longer for the engine.
func (l *guestLink) beginHandshake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.handshake.IsZero() {
		l.handshake = time.Now()
	}
}

func (l *guestLink) handshakeOverdue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.handshake.IsZero() && time.Since(l.handshake) >= link.HandshakeTimeout
}

// forget marks a link that has ended as being made again, unless another has taken its place.
func (l *guestLink) forget(client *link.Client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == client {
		l.client, l.evidence = nil, runtime.Evidence{}
	}
}

// keepLinked remakes the link whenever it drops, until the sandbox has stopped.
// An engine that does not answer is waited for.
func (g *gateway) keepLinked(ctx context.Context, driver runtime.Driver, fresh bool) error {
	const shortest, longest = 20 * time.Millisecond, 10 * time.Second
	for pause := time.Duration(0); ; pause = min(max(2*pause, shortest), longest) {
		if !bounded.Pause(ctx, pause) {
			return context.Cause(ctx)
		}
		began := time.Now()
		err := g.holdLink(ctx, driver, fresh)
		if fresh = false; ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if errors.Is(err, runtime.NotIsolated) {
			return err
		}
		instances, listErr := driver.List(ctx, g.ref.Name)
		if listErr == nil && !slices.ContainsFunc(instances,
			func(i runtime.Instance) bool { return i.Ref == g.ref && i.Running }) {
			// Dial even a sandbox that has died: the driver's error says why it died.
			stream, why := driver.Dial(ctx, g.ref)
			if why != nil {
				return why
			}
			stream.Close()
		}
		slow := time.Since(began) > longest
		if slow {
			pause = 0
		}
		// A single failure may mean that the sandbox is shutting down, in which case the next attempt gives a better
		// error. That is not so of a driver's own verdict after a long wait, as for a pod that no node takes.
		_, verdict := errors.AsType[*runtime.Error](err)
		if err != nil && (pause >= shortest || slow && verdict) {
			g.guest.set(nil, runtime.Evidence{}, err)
		}
		if err := errors.Join(err, listErr); err != nil && pause < longest {
			g.log.Warn("link down", "error", err)
		}
	}
}

// holdLink makes the link and serves it until it ends. No workload can start
// before the evidence has passed, since commands get no link until then.
func (g *gateway) holdLink(ctx context.Context, driver runtime.Driver, fresh bool) (err error) {
	var stream io.ReadWriteCloser
	said := &link.Capture{Limit: 4000}
	if fresh {
		stream, err = driver.Attach(ctx, g.ref, said)
	} else {
		stream, err = driver.Dial(ctx, g.ref)
	}
	if err != nil {
		return err
	}
	defer func() {
		if text := said.String(); text != "" {
			g.log.Warn("guest printed", "text", text)
		}
	}()
	g.guest.beginHandshake()
	client, err := link.Open(ctx, link.Resting(link.Batched(stream)))
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	evidence, err := client.Evidence(ctx)
	if err != nil {
		return err
	}
	if err := evidence.Check(); err != nil {
		return err
	}
	requests := g.withSends(tapped(&g.tap, newInferenceHandler(g.config.Load, &g.watches, g.log)))
	for port, handler := range map[link.Port]http.Handler{link.Inference: requests,
		link.Proxy: g.egress.Proxy(requests)} {
		server := egress.NewServer(handler, g.log)
		defer server.Close()
		listener := client.Listen(port, egress.MaxConnections)
		go func() { _ = server.Serve(listener) }()
	}
	linked, unlink := context.WithCancel(ctx)
	defer unlink()
	client.ServeForwards(egress.MaxConnections, func(address netip.AddrPort, conn link.Stream) {
		g.egress.ServeEntrance(linked, address, conn)
	})
	g.storingCA.Wait() // no program may trust a CA that a crash would lose
	g.reloading.Lock()
	g.openEntrances(ctx, client) // before the setup, whose services may connect at once
	if err = client.Setup(ctx, g.config.Load().setup); err == nil {
		g.guest.set(client, evidence, nil)
	}
	g.reloading.Unlock()
	if err == nil {
		client.Wait()
		g.guest.forget(client)
	}
	return err
}
