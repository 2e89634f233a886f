package gateway

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"berth/journal/home"
	"berth/journal/mask"
	"berth/onboard/gateway/logfile"
	"berth/onboard/gateway/masking"
	"berth/onboard/internal/bounded"
	"berth/registry"
	"berth/runtime/detach"
)

// Watcher returns the process that restarts this gateway, which runs while the sandbox has a chat channel.
// Package keepalive has its code. The gateway starts it without the name's lock, so end the gateway first.
func (h Handle) Watcher() detach.Process {
	return detach.Process(h.home.Process(h.ref.Name, home.Watcher, h.ref.ID))
}

// Remove stops the gateway and its watcher, and deletes their folders. Stop leaves the watcher running, so that the bot
// comes back even if a command is killed before it starts the next gateway.
func (h Handle) Remove(ctx context.Context) error {
	if err := h.Process.Remove(ctx); err != nil {
		return err
	}
	return h.Watcher().Remove(ctx)
}

// Ping returns ErrHung unless the gateway answers in time. It does not involve the guest, which may only be busy.
func (h Handle) Ping(ctx context.Context, timeout time.Duration) error {
	_, err := h.tell(ctx, orderPing, timeout)
	return err
}

// Kill sends SIGKILL to a gateway that hangs, unless another process has taken its place. It needs no lock, since the
// gateway may itself be holding the name's.
func (h Handle) Kill(pid int) {
	if pid != 0 && pid == h.PID() {
		_ = syscall.Kill(-pid, syscall.SIGKILL) // it fails only if the gateway has just exited
	}
}

// AwaitRestart gives the watcher, if there is one, time to replace a gateway that hangs, and reports whether it has.
func (h Handle) AwaitRestart(ctx context.Context, pid int) bool {
	if watched, _ := h.Watcher().Alive(); !watched {
		return false
	}

	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for now := h.PID(); now == pid || now == 0; now = h.PID() {
		if !bounded.Pause(ctx, 50*time.Millisecond) {
			return false
		}
	}
	return true
}

// LogRestart adds a line to the log of a gateway that is not running.
func (h Handle) LogRestart(row registry.Row, reason string) {
	var masker atomic.Pointer[mask.Masker]
	masker.Store(masking.All(row.Settings, row.Channels, h.home.ReadSecret))
	log, closeLog := logfile.Open(h.home.Log(h.ref.Name), &masker)
	defer closeLog()
	log.Warn("restarting the gateway", "reason", reason)
}

// setWatcher keeps a watcher running, or removes it. The caller holds g.reloading.
func (g *gateway) setWatcher(ctx context.Context, wanted bool) {
	handle := At(g.home, g.ref)
	switch {
	case wanted && g.releaseWatcher == nil:
		g.releaseWatcher = g.keepWatcher(ctx, handle)
	case !wanted && g.releaseWatcher != nil:
		g.releaseWatcher()
		g.releaseWatcher = nil
		if err := handle.Watcher().Remove(ctx); err != nil {
			g.log.Warn("watcher not removed", "error", err)
		}
	}
}

// keepWatcher starts the watcher, and starts it again whenever it ends, until release is called.
func (g *gateway) keepWatcher(ctx context.Context, handle Handle) (release func()) {
	watcher := handle.Watcher()
	self, err := os.Executable()
	// An earlier gateway's watcher may be from another installation of Berth, and would bring that one back.
	if err == nil && watcher.PID() != os.Getppid() {
		err = watcher.Stop(ctx)
	}
	if err != nil {
		g.log.Warn("watcher not started", "error", err)
		return nil
	}

	start := func() {
		if !handle.IsSelf() { // starting would make a deleted state folder again
			return
		}
		args := []string{self, "watcher", g.home.Dir(), g.ref.Name, g.ref.ID}
		if err := watcher.Start(detach.Command{Args: args}); err != nil {
			g.log.Warn("watcher not started", "error", err)
		}
	}
	start()

	ctx, cancel := context.WithCancel(ctx)
	var keeping sync.WaitGroup
	keeping.Go(func() { restartOnExit(ctx, watcher, start) })
	return func() {
		cancel()
		keeping.Wait()
	}
}

// restartOnExit calls start after each exit of a process, and waits longer while the process keeps exiting at once.
func restartOnExit(ctx context.Context, process detach.Process, start func()) {
	const shortest, longest, stableAfter = 100 * time.Millisecond, 10 * time.Second, time.Second
	for pause := shortest; ; pause = min(2*pause, longest) {
		began := time.Now()
		select {
		case <-process.Ended():
		case <-ctx.Done():
		}
		if time.Since(began) > stableAfter {
			pause = shortest
		}

		if !bounded.Pause(ctx, pause) {
			return
		}
		start()
	}
}
