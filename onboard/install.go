package onboard

import (
	"context"
	"fmt"
	goruntime "runtime"
	"strings"

	"berth/fingerprint"
	"berth/onboard/agent"
	"berth/onboard/internal/npm"
	"berth/onboard/internal/outbound"
	"berth/runtime"
)

// toolsKey names an installed agent. Native code is for one system, so the image is part of it.
func toolsKey(a agent.Agent, image string) string {
	if a.Package == "" {
		return ""
	}
	return strings.TrimPrefix(fingerprint.Sum(fmt.Appendln(nil, a.Package, a.Version, a.Node, image, goruntime.GOARCH)), "sha256:")[:24]
}

// findNode looks on this machine for what an agent's install on bubblewrap needs.
func (r *run) findNode(ctx context.Context) (node npm.HostNode, err error) {
	if r.plan.Place.Runtime != Bwrap || r.agent.Package == "" {
		return node, nil
	}
	if installed, err := r.driver.HasTools(ctx, toolsKey(r.agent, "")); installed || err != nil {
		return node, err
	}
	return npm.FindNode(r.Getenv, r.agent.Node)
}

// install returns the key of the cache that has the agent, and fills that if it is not complete.
func (r *run) install(ctx context.Context, image string) (key string, err error) {
	if key = toolsKey(r.agent, image); key == "" {
		return "", nil
	}
	what := r.agent.Package + "@" + r.agent.Version
	lock, err := takeTurn(ctx, r.Home.ToolsLock(key), "installing "+what, r.report)
	if err != nil {
		return "", err
	}
	defer lock.Unlock()
	if installed, err := r.driver.HasTools(ctx, key); installed || err != nil {
		return key, err
	}
	r.report(runtime.Progress{Message: "installing " + what})
	if err := r.fillTools(ctx, runtime.Spec{Image: image, Tools: key, FillTools: true}); err != nil {
		return "", err
	}
	return key, r.driver.SealTools(ctx, key)
}

// fillTools runs npm, and with it the package's own scripts, where there is no file of the user's.
func (r *run) fillTools(ctx context.Context, spec runtime.Spec) (err error) {
	request := npm.Request{Package: r.agent.Package, Version: r.agent.Version, Node: r.agent.Node}
	stored, err := r.keyring.read(r.plan.Settings.NPM)
	if err != nil {
		return err
	}
	if request.Settings, err = npm.StoredSettings(stored.Reveal()); err != nil {
		return fmt.Errorf("%w: %w", npm.ErrFailed, err) // whose remedy has them read again
	}
	if request.Transport, err = outbound.Transport(r.plan.Settings.Network, r.keyring.read); err != nil {
		return err
	}
	if request.HostNode, err = r.findNode(ctx); err != nil {
		return err
	}
	box, err := openThrowaway(ctx, r.driver, spec)
	if err != nil {
		return err
	}
	if err = npm.Install(ctx, box.Client, request, r.report); err == nil {
		// The seal must not reach the disk before the files do.
		_, _, err = box.Output(ctx, "sync", "-f", runtime.ToolsDir)
	}
	_, endErr := box.end(ctx)
	return first(err, endErr)
}

func (r *run) report(p runtime.Progress) {
	r.emit(Event{Kind: Progress, Message: p.Message, Current: p.Current, Total: p.Total})
}
