// Package gateway is the detached process that stands between one sandbox and
// the outside. It holds the keys, and it writes neither row nor journal.
package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"

	"berth/journal/home"
	"berth/journal/mask"
	"berth/onboard/agent"
	"berth/onboard/credential"
	"berth/onboard/gateway/ca"
	"berth/onboard/gateway/egress"
	"berth/onboard/gateway/environment"
	"berth/onboard/gateway/logfile"
	"berth/onboard/gateway/masking"
	"berth/onboard/inference/router"
	"berth/onboard/internal/outbound"
	"berth/onboard/messaging"
	"berth/onboard/usage"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/detach"
	"berth/runtime/guard"
	"berth/runtime/link"
)

// A Drivers gives the driver for a place.
type Drivers func(registry.Place) (runtime.Driver, error)

// A Checkpoint saves the sandbox's files before a chat's turn. The turn may go ahead after a warning, and not after
// an error.
type Checkpoint func(ctx context.Context, prompt string) (warning string, err error)

type gateway struct {
	home home.Home
	ref  runtime.Ref
	log  *slog.Logger
	ca   *ca.CA

	checkpoint Checkpoint
	storingCA  sync.WaitGroup

	config     atomic.Pointer[config]
	masker     atomic.Pointer[mask.Masker] // for the log
	reloading  sync.Mutex
	swapper    *credential.Swapper // guarded by reloading
	guest      guestLink
	hub        *messaging.Hub
	ports      ports
	egress     *egress.Egress
	forwarding forwarding
	ledger     *usage.Ledger
	watches    watches
	tap        atomic.Pointer[tap] // nil unless a turn is being recorded

	releaseWatcher func() // nil unless a watcher is kept running; guarded by reloading

	hostSends, insideSends sendRate
}

// config is all that the gateway takes from the row.
type config struct {
	place    registry.Place
	settings registry.Settings
	digest   string
	agent    agent.Agent
	channels registry.Channels
	router   *router.Router
	setup    link.Setup
	ownKey   string
}

// isOwn reports whether a request is Berth's own test of the route. Those are not logged: the journal already records
// them, and they would add lines with every change of the settings.
func (c *config) isOwn(r *http.Request) bool {
	return c.ownKey != "" && (r.Header.Get("Authorization") == "Bearer "+c.ownKey ||
		r.Header.Get("X-Api-Key") == c.ownKey)
}

// Main is the process that Handle.Start launches. It returns when the sandbox has
// stopped or ctx ends.
func Main(ctx context.Context, h home.Home, ref runtime.Ref, drivers Drivers, checkpoint Checkpoint) error {
	listener, err := detach.Listener()
	if err != nil {
		return fmt.Errorf("a gateway is started by `berth start`, not by hand: %w", err)
	}
	syscall.CloseOnExec(detach.LockFD) // or an ssh of ours would keep us alive
	g := &gateway{home: h, ref: ref, checkpoint: checkpoint}
	log, closeLog := logfile.Open(h.Log(ref.Name), &g.masker)
	defer closeLog()
	if err := g.openCA(log); err != nil {
		return err
	}
	defer g.storingCA.Wait()
	g.log, g.egress = log, egress.New(ref.Name, h.Policy(ref.Name), log)
	defer g.egress.Flush()
	g.ledger = usage.Open(h.Ledger(ref.Name))
	defer g.ledger.Close()
	g.guest.changed = make(chan struct{})
	g.hub = messaging.NewHub(h.Chat(ref.Name), g.readyAgent, g.keepAttachment, log)
	defer g.hub.Close()
	if err := g.reload(ctx, false); err != nil {
		return err
	}
	driver, err := drivers(g.config.Load().place)
	if err != nil {
		return err
	}
	route := g.config.Load().settings.Route
	log.Info("gateway started", "sandbox", ref.ID, "provider", route.Provider, "model", route.Model)
	go g.serveCommands(ctx, listener)
	fresh := awaitStartSignal(ctx)
	if guard.HasViews(h.Mounts(ref.Name)) { // They are made as the sandbox starts.
		go g.keepViewsFresh(ctx)
	}
	err = g.keepLinked(ctx, driver, fresh)
	if errors.Is(err, runtime.StartFailed) { // which is how a driver says that it does not run
		log.Info("gateway stopped with its sandbox")
	} else {
		log.Info("gateway stopped", "reason", err)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// reload takes the settings from the row. If it fails, the current settings stay in force. With retry, a bridge that
// has failed tries again at once.
func (g *gateway) reload(ctx context.Context, retry bool) error {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	row, err := registry.Open(g.home).Load(g.ref.Name)
	if err != nil {
		return err
	}
	settings, inputs, recorded := row.SettingsOf(g.ref.ID)
	if !recorded {
		return errors.New("this sandbox's id is no longer recorded")
	}
	next := &config{place: row.Place, settings: settings, digest: settings.Digest(), ownKey: rand.Text()}
	// Chat stays disconnected while the sandbox may still be rolled back.
	if row.Sandbox.ID == g.ref.ID {
		next.channels = row.Channels
	}
	// A service starts in the clone, and so has to wait for that. The digest says that a reload is due.
	cloning := settings.Repo.Exists() && !row.Settings.Repo.Exists()
	if cloning {
		next.digest += " without the clone"
	}
	g.publish(ctx, settings.Publish)
	current := g.config.Load()
	if current != nil && current.digest == next.digest && current.channels.Digest() == next.channels.Digest() {
		g.openEntrances(ctx, g.guest.current())
		if retry {
			g.setBridges(current, false)
		}
		return nil
	}
	g.masker.Store(masking.All(settings, row.Channels, g.home.ReadSecret))
	dialer, err := outbound.NewDialer(settings.Network, g.home.ReadSecret)
	if err != nil {
		return err
	}
	if next.agent, err = agent.Of(inputs, settings); err != nil {
		return err
	}
	next.router, err = router.New(router.Config{Settings: settings, Read: g.home.ReadSecret, Maker: next.agent.Maker,
		ProviderTools: g.egress.ProviderPermit(), Ledger: g.ledger})
	if err != nil {
		return err
	}
	inside := masking.WithoutExposed(settings, row.Channels, g.home.ReadSecret)
	next.setup, err = environment.Setup(next.agent, inputs, inside, g.ca.Certificate(), g.home.ReadSecret)
	if err != nil {
		return err
	}
	if cloning {
		next.setup.Service, next.setup.UserServices = nil, nil
	}
	g.swapper = g.swapper.With(g.tokensOf(settings.Credentials)...)
	g.egress.Configure(egress.Config{Settings: settings, Dialer: dialer, Leaf: g.ca.Leaf, Credentials: g.swapper})
	if client := g.guest.current(); client != nil {
		g.openEntrances(ctx, client) // before the setup, whose services may connect at once
		if err := client.Setup(ctx, next.setup); err != nil {
			return err
		}
	}
	g.config.Store(next)
	if current != nil {
		current.router.Close()
	}
	g.setWatcher(ctx, len(next.channels) > 0)
	g.setBridges(next, current != nil && current.settings.Network != settings.Network)
	return nil
}
