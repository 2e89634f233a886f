package docker

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"
	"golang.org/x/sync/errgroup"

	"berth/runtime"
	"berth/runtime/guest"
)

func (d *driver) labels(ref runtime.Ref) map[string]string {
	return map[string]string{labelHome: d.home, labelOwner: ref.Name, labelID: ref.ID}
}

func (d *driver) Create(ctx context.Context, spec runtime.Spec) error {
	t, err := d.describe(ctx)
	if err = cmp.Or(err, runtime.CheckMounts(spec.Mounts)); err != nil {
		return err
	}
	if err := checkRequests(t, spec); err != nil {
		return err
	}
	binds, err := bindsOf(spec) // Searching a large mount must not count against the engine's deadline.
	if err != nil {
		return err
	}
	if err := checkLabels(t, binds); err != nil {
		return err
	}
	return d.call(ctx, changeTimeout, func(ctx context.Context) error {
		if _, err := d.api.ContainerInspect(ctx, containerName(spec.Ref)); err == nil {
			return nil
		}
		cached, err := d.cacheOf(ctx, t, spec.Image)
		if err != nil {
			return err
		}
		config, host := d.configure(t, spec, cached.tag)
		if !t.podman() { // Podman closes stdin when any attachment ends, including that of Start.
			reserveStdio(config, host)
		}
		var making errgroup.Group
		for folder, name := range d.volumes(spec.Name) {
			making.Go(func() error {
				return d.makeVolume(ctx, name, map[string]string{
					labelHome: d.home, labelName: spec.Name, labelID: spec.ID,
				})
			})
			host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeVolume, Source: name, Target: folder})
		}
		if err := making.Wait(); err != nil {
			return err
		}
		tools, err := d.mountTools(ctx, spec)
		if err != nil {
			return err
		}
		host.Mounts = append(host.Mounts, tools...)
		addBinds(t, spec, binds, config, host)
		d.applyLimits(t, spec, config, host)
		requestGPUs(t, spec.GPUs, &host.Resources)
		d.skipNetworkSetup(ctx, t, config, host)
		return explainRefusal(d.create(ctx, containerName(spec.Ref), config, host), spec)
	})
}

// makeVolume accepts one that exists. Docker does that by itself, and Podman does not always.
func (d *driver) makeVolume(ctx context.Context, name string, labels map[string]string) error {
	_, err := d.api.VolumeCreate(ctx, volume.CreateOptions{Name: name, Labels: labels})
	if err != nil {
		if _, inspectErr := d.api.VolumeInspect(ctx, name); inspectErr == nil {
			return nil
		}
	}
	return err
}

func (d *driver) configure(t traits, spec runtime.Spec, tag string) (*container.Config, *container.HostConfig) {
	uid, gid := t.user()
	config := &container.Config{
		Image: tag, Entrypoint: []string{runtime.GuestPath}, Cmd: []string{"guest", guest.ModeAwait},
		User: fmt.Sprintf("%d:%d", uid, gid), Hostname: runtime.Hostname, WorkingDir: "/", StopSignal: "SIGTERM",
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		Labels:      d.labels(spec.Ref),
	}
	config.Labels[labelName], config.Labels[labelImage] = spec.Name, spec.Image
	host := &container.HostConfig{
		NetworkMode: "none", IpcMode: "private", ReadonlyRootfs: true, Init: new(false), Runtime: spec.RuntimeClass,
		CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"},
		Tmpfs: map[string]string{"/tmp": "rw,exec,nosuid,nodev,mode=1777"},
	}
	if t.podman() && t.rootless() {
		host.OomScoreAdj = userServiceOOMScore
	}
	return config, host
}

// userServiceOOMScore is the oom_score_adj that systemd gives a user's services, such as podman.service. The API cannot
// leave the score out. Podman 4.3 takes its 0 for a request, which no ordinary user may make, and then starts nothing.
const userServiceOOMScore = 200

// create makes a container, or adopts the one that has the name. The engine
// takes the name before the container shows, and sends no event if it then fails.
func (d *driver) create(ctx context.Context, name string, config *container.Config, host *container.HostConfig) error {
	for {
		err := d.whileTagsMove(ctx, func() error {
			_, err := d.api.ContainerCreate(ctx, config, host, nil, nil, name)
			return err
		})
		if err == nil {
			return d.syncNewContainer(ctx)
		}
		if !errdefs.IsConflict(err) && !strings.Contains(err.Error(), "already in use") {
			return err
		}
		if _, err := d.api.ContainerInspect(ctx, name); !errdefs.IsNotFound(err) {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

// pause waits between two checks on work that a killed caller left in progress.
func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(10 * time.Millisecond):
		return nil
	}
}

// explainRefusal turns an engine's refusal to create or start a container into a driver error.
func explainRefusal(err error, spec runtime.Spec) error {
	switch {
	case err == nil:
		return nil
	case len(spec.GPUs) > 0 && isGPUError(err):
		return runtime.NoGPU.Because(err).WithFix(installToolkit).OrWithoutGPU()
	case isHostNetworkError(err):
		return runtime.Unsupported.Because(err).WithFix(disableGVisorNetwork)
	}
	return runtime.StartFailed.Because(err)
}

func (d *driver) Stop(ctx context.Context, ref runtime.Ref) error {
	return d.call(ctx, changeTimeout, func(ctx context.Context) error {
		stop := func() error {
			return d.api.ContainerStop(ctx, containerName(ref), container.StopOptions{Timeout: new(3)})
		}
		err := stop()
		// The refusal to stop a paused container does not always say that this is why.
		if endedMeanwhile(err) || err != nil && d.api.ContainerUnpause(ctx, containerName(ref)) == nil {
			err = stop()
		}
		if errdefs.IsNotFound(err) {
			return nil
		}
		return err
	})
}

func (d *driver) Remove(ctx context.Context, ref runtime.Ref) error {
	return d.call(ctx, changeTimeout, func(ctx context.Context) error {
		if _, err := d.remove(ctx, helperName(ref)); err != nil {
			return err
		}
		if found, err := d.remove(ctx, containerName(ref)); found || err != nil {
			return err
		}
		return d.awaitPendingCreate(ctx, ref)
	})
}

// endedMeanwhile recognises Podman's failure to signal a container that has just ended by itself.
func endedMeanwhile(err error) bool {
	return err != nil && strings.Contains(err.Error(), "container state improper: stopped")
}

// remove deletes a container with its anonymous volumes, and waits out a removal that is under way.
func (d *driver) remove(ctx context.Context, name string) (found bool, err error) {
	for {
		err := d.api.ContainerRemove(ctx, name, container.RemoveOptions{Force: true, RemoveVolumes: true})
		switch {
		case errdefs.IsNotFound(err):
			return found, nil
		case !errdefs.IsConflict(err) && !endedMeanwhile(err):
			return true, err
		}
		found = true
		if err := pause(ctx); err != nil {
			return true, err
		}
	}
}

// awaitPendingCreate makes sure that a container which is not listed will not appear later. The engine finishes a
// create even if its caller was killed, and the only way to find out is to try to take the container's name.
func (d *driver) awaitPendingCreate(ctx context.Context, ref runtime.Ref) error {
	caches, err := d.api.ImageList(ctx, image.ListOptions{
		Filters: filters.NewArgs(filters.Arg("label", labelHome+"="+d.home)),
	})
	if err != nil || len(caches) == 0 {
		return err // with no cached image, no create can have begun
	}
	config := &container.Config{Image: caches[0].ID, Entrypoint: []string{runtime.GuestPath}, Labels: d.labels(ref)}
	if err := d.create(ctx, containerName(ref), config, &container.HostConfig{NetworkMode: "none"}); err != nil {
		if strings.Contains(err.Error(), syscall.ENOSPC.Error()) {
			return nil // the killed caller's create has no room either, and a removal must need none
		}
		return err
	}
	_, err = d.remove(ctx, containerName(ref))
	return err
}
