package plan

import (
	"context"
	"fmt"
	"path"
	"slices"

	"berth/fingerprint"
	"berth/journal/home"
	"berth/onboard/agent"
	"berth/onboard/dotfile"
	"berth/onboard/fault"
	"berth/onboard/gateway/masking"
	"berth/registry"
	"berth/runtime"
)

// dotfiles reads the user's files only when --dotfile names them. The copies are stored as secrets are, since a
// dotfile is private, and so a resumed run or a recreate needs none of the originals.
func (p *Draft) dotfiles(ctx context.Context) error {
	if values, named := p.Options.List("dotfile"); named {
		paths, err := p.dotfilePaths(values)
		if err != nil {
			return err
		}
		if err := p.packDotfiles(ctx, paths); err != nil {
			return err
		}
	}

	for _, d := range p.Plan.Settings.Dotfiles {
		inside := path.Join(runtime.HomeDir, d.Path)
		for _, m := range p.Plan.Inputs.Mounts {
			if runtime.Within(inside, m.Guest) || runtime.Within(m.Guest, inside) {
				return refuse("dotfile", "~/%s and the mount at %s overlap: use only one of the two", d.Path, m.Guest)
			}
		}
	}
	return nil
}

// dotfilePaths returns sorted paths from the home folder, without those that lie in another.
func (p *Draft) dotfilePaths(values []string) (paths []string, err error) {
	for _, value := range values {
		below, err := dotfile.Relative(p.store.Getenv("HOME"), value)
		if err != nil {
			return nil, fault.BadValue("dotfile", value, err)
		}
		paths = append(paths, below)
	}

	all := slices.Compact(slices.Sorted(slices.Values(paths)))
	return slices.DeleteFunc(slices.Clone(all), func(inner string) bool {
		return slices.ContainsFunc(all, func(outer string) bool {
			return outer != inner && runtime.Within("/"+inner, "/"+outer)
		})
	}), nil
}

func (p *Draft) packDotfiles(ctx context.Context, paths []string) error {
	p.Plan.Settings.Dotfiles = nil
	if len(paths) == 0 {
		return nil
	}

	packer := p.DotfilePacker()
	for _, below := range paths {
		archive, err := packer.Pack(ctx, below)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return fault.BadValue("dotfile", "~/"+below, fmt.Errorf("it cannot be copied: %w", err))
		}
		stored := registry.Dotfile{Path: below, Copy: p.Keyring.Add(home.NewSecret(archive))}
		p.Plan.Settings.Dotfiles = append(p.Plan.Settings.Dotfiles, stored)
	}
	for _, line := range dotfile.Describe("--dotfile leaves out ", packer.LeftOut) {
		p.events.Warn(line)
	}
	return nil
}

// DotfilePacker returns a packer that keeps out what this sandbox must not see.
func (p *Draft) DotfilePacker() *dotfile.Packer {
	rules := dotfile.Rules{
		Home: p.store.Getenv("HOME"), StateDir: p.store.Home.Dir(), KeyFiles: p.store.KeyFiles(p.Plan.Settings),
		HoldsKey: masking.Keys(p.Plan.Settings, p.Plan.Channels, p.Keyring.Read).Holds,
	}
	for _, a := range append(agent.All(), p.Agent) {
		rules.Generated = append(rules.Generated, a.HomeFiles()...)
	}

	mounts := [][]fingerprint.Mount{p.Plan.Inputs.Mounts}
	entries, _ := p.store.Rows().List() // One sandbox's damage must not stop the others.
	for _, entry := range entries {
		mounts = append(mounts, entry.Row.Sandbox.Receipt.Inputs.Mounts)
	}
	for _, m := range slices.Concat(mounts...) {
		if m.Writable {
			rules.Writable = append(rules.Writable, m.Host)
		}
	}
	return dotfile.NewPacker(rules)
}
