package docker

import (
	"context"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/mount"

	"berth/runtime"
)

// Tools are in a volume. A volume's labels are fixed, so a second, empty one is
// the seal. Sandboxes mount that too, and a prune then takes both or neither.
const (
	toolsMark  = "tools"
	sealSuffix = ".complete"
)

func (d *driver) toolsVolume(key string) string { return "berth-" + d.home + ".tools-" + key }

func (d *driver) toolsLabels() map[string]string {
	return map[string]string{labelHome: d.home, labelCache: toolsMark}
}

func (d *driver) HasTools(ctx context.Context, key string) (has bool, err error) {
	err = d.call(ctx, queryPatience, func(ctx context.Context) error {
		for _, name := range []string{d.toolsVolume(key) + sealSuffix, d.toolsVolume(key)} {
			if _, err := d.api.VolumeInspect(ctx, name); errdefs.IsNotFound(err) {
				return nil
			} else if err != nil {
				return err
			}
		}
		has = true
		return nil
	})
	return has, err
}

func (d *driver) SealTools(ctx context.Context, key string) error {
	return d.call(ctx, changePatience, func(ctx context.Context) error {
		return d.makeVolume(ctx, d.toolsVolume(key)+sealSuffix, d.toolsLabels())
	})
}

// mountTools returns the mounts for a Spec's tools, and makes the volume that is to be filled.
func (d *driver) mountTools(ctx context.Context, spec runtime.Spec) ([]mount.Mount, error) {
	files := mount.Mount{Type: mount.TypeVolume, Source: d.toolsVolume(spec.Tools), Target: runtime.ToolsDir, ReadOnly: !spec.FillTools}
	seal := mount.Mount{Type: mount.TypeVolume, Source: files.Source + sealSuffix, Target: files.Target + sealSuffix, ReadOnly: true}
	switch {
	case spec.Tools == "":
		return nil, nil
	case !spec.FillTools:
		// The engine would make a missing volume, and so seal an empty cache.
		if _, err := d.api.VolumeInspect(ctx, seal.Source); err != nil {
			return nil, runtime.StartFailed.Because(err)
		}
		return []mount.Mount{files, seal}, nil
	}
	if err := d.api.VolumeRemove(ctx, seal.Source, false); err != nil && !errdefs.IsNotFound(err) {
		return nil, err
	}
	return []mount.Mount{files}, d.makeVolume(ctx, files.Source, d.toolsLabels())
}
