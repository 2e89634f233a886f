package plan

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/onboard/fault"
	"berth/onboard/internal/npm"
	"berth/onboard/option"
	"berth/runtime"
	"berth/runtime/hosttool"
)

// tools searches PATH only when --tool is named, so a resumed run or a recreate keeps the versions that were found.
func (p *Draft) tools(ctx context.Context) error {
	in := &p.Plan.Inputs
	if names, named := p.Options.List("tool"); named {
		in.Tools = nil
		for i, name := range names {
			names[i] = strings.TrimSpace(name)
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			tool, err := hosttool.Finder{Getenv: p.store.Getenv}.Find(ctx, name)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				return fault.BadValue("tool", name, err)
			}
			in.Tools = append(in.Tools, tool)
		}
	}

	for _, tool := range in.Tools {
		if err := p.checkTool(ctx, tool); err != nil {
			return fault.BadValue("tool", tool.Name, err)
		}
	}
	return nil
}

func (p *Draft) checkTool(ctx context.Context, tool fingerprint.Tool) error {
	state := p.store.Home.Dir()
	for _, part := range tool.Parts {
		if overlaps(part, state) {
			return fmt.Errorf("it would expose Berth's state and keys, in %s", state)
		}
		for _, dir := range []string{runtime.Workspace, runtime.HomeDir, path.Dir(runtime.GuestPath), "/proc", "/dev"} {
			if overlaps(part, dir) {
				return fmt.Errorf("it is installed in %s, where the sandbox has a folder of its own: "+
					"install it elsewhere, or use --mount", dir)
			}
		}
		for _, m := range p.Plan.Inputs.Mounts {
			if overlaps(part, m.Guest) || m.Writable && overlaps(part, m.Host) {
				return fmt.Errorf("%s and the mount %s overlap: use only one of the two", part, m)
			}
		}
	}
	if !p.Options.Has("tool", "agent", "api-key-file", option.CredentialFile) {
		return nil
	}

	shown := fingerprint.Inputs{Tools: []fingerprint.Tool{tool}}.Shown()
	if keys := MountedKeyFiles(ctx, shown, p.store.KeyFiles(p.Plan.Settings)); len(keys) > 0 {
		return fmt.Errorf("the agent could read the key in %s: move that file out of the installation", keys[0])
	}
	if node := hosttool.ProgramOf(tool, "node"); node != "" && p.Agent.Node != "" && !npm.Fits(node, p.Agent.Node) {
		return fmt.Errorf("%s would run on %s, and needs Node %s or later", p.Agent.Name, node, p.Agent.Node)
	}
	return nil
}

func overlaps(a, b string) bool { return runtime.Within(a, b) || runtime.Within(b, a) }

func (p *Draft) refuseToolsInImage() error {
	if kind := p.store.KindOf(p.Plan.Place); kind.TakesImages && len(p.Plan.Inputs.Tools) > 0 {
		return refuse("tool", "%s runs an image, and not this machine's programs: "+
			"use --tool none, and add the program to the image with --package or --setup", kind.Title)
	}
	return nil
}
