// Package gateway is the detached process that stands between one sandbox and
// the outside. It holds the keys, and it writes neither row nor journal.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"berth/journal/home"
	"berth/onboard/inference"
	"berth/onboard/messaging"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/detach"
	"berth/runtime/link"
)

// A Drivers gives the driver for a place.
type Drivers func(registry.Place) (runtime.Driver, error)

type gateway struct {
	home home.Home
	ref  runtime.Ref
	log  *slog.Logger

	config    atomic.Pointer[config]
	reloading sync.Mutex
	guest     guestLink
	hub       *messaging.Hub
}

// config is all that the gateway takes from the row.
type config struct {
	place    registry.Place
	settings registry.Settings
	digest   string
	agent    string
	channels registry.Channels
	model    inference.Client
	setup    link.Setup
}

// Main is the process that Handle.Start launches. It returns when the sandbox has
// stopped or ctx ends.
func Main(ctx context.Context, h home.Home, ref runtime.Ref, drivers Drivers) error {
	listener, err := detach.Listener()
	if err != nil {
		return fmt.Errorf("a gateway is started by `berth start`, not by hand: %w", err)
	}
	syscall.CloseOnExec(detach.LockFD) // or an ssh of ours would keep us alive
	log, closeLog := openLog(h.Log(ref.Name))
	defer closeLog()
	g := &gateway{home: h, ref: ref, log: log}
	g.guest.changed = make(chan struct{})
	g.hub = messaging.NewHub(h.Chat(ref.Name), g.readyAgent, log)
	defer g.hub.Close()
	if err := g.reload(ctx, false); err != nil {
		return err
	}
	driver, err := drivers(g.config.Load().place)
	if err != nil {
		return err
	}
	log.Info("gateway started", "sandbox", ref.ID)
	go g.serveCommands(ctx, listener)
	err = g.keepLinked(ctx, driver)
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

// reload takes the settings from the row. If it fails, those in force stay.
// With retry, a bridge that has failed tries again at once.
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
	next := &config{place: row.Place, settings: settings, digest: settings.Digest(), agent: inputs.Agent,
		setup: link.Setup{Env: variables(inputs.Env), Workdir: settings.Workdir}}
	// Nobody talks to a sandbox that may yet be rolled back.
	if row.Sandbox.ID == g.ref.ID {
		next.channels = row.Channels
	}
	current := g.config.Load()
	if current != nil && current.digest == next.digest && current.channels.Digest() == next.channels.Digest() {
		if retry {
			g.setBridges(current, false)
		}
		return nil
	}
	if next.model, err = inference.NewClient(settings, g.home.ReadSecret); err != nil {
		return err
	}
	if client := g.guest.current(); client != nil {
		if err := client.Setup(ctx, next.setup); err != nil {
			return err
		}
	}
	g.config.Store(next)
	g.setBridges(next, current != nil && current.settings.Network != settings.Network)
	g.log.Info("settings loaded", "provider", settings.Route.Provider, "model", settings.Route.Model)
	return nil
}

// PlaceholderKey is what the sandbox has in place of a key.
const PlaceholderKey = "berth-placeholder"

// variables are what every command in the sandbox gets, with the user's own last.
func variables(own map[string]string) []string {
	const proxy, direct = "http://" + link.ProxyAddr, "localhost,127.0.0.1,::1"
	env := []string{
		"OPENAI_BASE_URL=http://" + link.InferenceAddr + "/v1", "OPENAI_API_KEY=" + PlaceholderKey,
		"ANTHROPIC_BASE_URL=http://" + link.InferenceAddr, "ANTHROPIC_API_KEY=" + PlaceholderKey,
		"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=" + direct,
		"http_proxy=" + proxy, "https_proxy=" + proxy, "no_proxy=" + direct,
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		env = append(env, name+"="+own[name])
	}
	return env
}
