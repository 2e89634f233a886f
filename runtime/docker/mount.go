package docker

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"berth/fingerprint"
	"berth/runtime"
	"berth/runtime/guest"
)

// addMounts makes a read-only mount not recursive: Podman and older Dockers leave
// a mount below it writable.
func addMounts(t traits, mounts []fingerprint.Mount, host *container.HostConfig) {
	for _, m := range mounts {
		// Podman joins a Mount's members with commas, and so splits a path that has one.
		if t.podman() && !strings.Contains(m.Host+m.Guest, ":") {
			options := ":ro,bind"
			if m.Writable {
				options = ":rw,rbind"
			}
			host.Binds = append(host.Binds, m.Host+":"+m.Guest+options)
			continue
		}
		bind := mount.Mount{Type: mount.TypeBind, Source: m.Host, Target: m.Guest}
		if !m.Writable {
			bind.ReadOnly, bind.BindOptions = true, &mount.BindOptions{NonRecursive: true}
		}
		host.Mounts = append(host.Mounts, bind)
	}
}

// checkBinds refuses to start a container whose repositories have come or gone
// since it was made. The engine would leave a new one unguarded, and follow a link
// that stands where an old one was.
func checkBinds(found container.InspectResponse, spec runtime.Spec) error {
	if !slices.ContainsFunc(spec.Mounts, func(m fingerprint.Mount) bool { return m.Writable }) {
		return nil
	}
	wanted, err := runtime.GuardGit(spec.Mounts)
	if err != nil {
		return err
	}
	made := slices.DeleteFunc(found.Mounts, func(m container.MountPoint) bool {
		return m.Type != mount.TypeBind || !slices.ContainsFunc(spec.Mounts, func(outer fingerprint.Mount) bool { return runtime.Within(m.Destination, outer.Guest) })
	})
	if len(made) != len(wanted) || slices.ContainsFunc(made, func(m container.MountPoint) bool {
		return !slices.ContainsFunc(wanted, func(w fingerprint.Mount) bool { return w.Guest == m.Destination && w.Writable == m.RW })
	}) {
		return runtime.StartFailed.Because(errors.New("the repositories in its mounts have changed"))
	}
	return nil
}

// waysTo returns the folders, inside the name's own files, that hold a mount point.
func waysTo(mounts []fingerprint.Mount) (dirs []string) {
	for _, m := range mounts {
		dir := path.Dir(m.Guest)
		own := strings.HasPrefix(dir, runtime.Workspace+"/") || strings.HasPrefix(dir, runtime.HomeDir+"/")
		if own && !slices.ContainsFunc(mounts, func(outer fingerprint.Mount) bool { return runtime.Within(dir, outer.Guest) }) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// makeWayForMounts has the user inside make those folders. The engine would make
// them root's for good, so that a mount at ~/.config/tool would lock up ~/.config.
// One that cannot be made is left to the engine, which says why. It is done at each
// start, since a restore may have taken them away.
func (d *driver) makeWayForMounts(ctx context.Context, image string, spec runtime.Spec) (err error) {
	dirs, helper := waysTo(spec.Mounts), helperName(spec.Ref)
	if len(dirs) == 0 {
		return nil
	}
	t, err := d.describe(ctx)
	if err != nil {
		return err
	}
	config, host := d.configure(t, spec, image)
	for folder, volume := range d.volumes(spec.Name) {
		host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeVolume, Source: volume, Target: folder})
	}
	config.Cmd, config.Labels = append([]string{"guest", guest.ModeMakeFolders}, dirs...), d.labels(spec.Ref)
	if _, err := d.remove(ctx, helper); err != nil {
		return err
	}
	if err := d.create(ctx, helper, config, host); err != nil {
		return err
	}
	defer func() {
		_, removeErr := d.remove(ctx, helper)
		err = errors.Join(err, removeErr)
	}()
	if err := d.api.ContainerStart(ctx, helper, container.StartOptions{}); err != nil {
		return err
	}
	ended, failed := d.api.ContainerWait(ctx, helper, container.WaitConditionNotRunning)
	select {
	case <-ended:
		return nil
	case err := <-failed:
		return err
	}
}
