package docker

import (
	"context"
	goruntime "runtime"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
)

// etcFolder is where a helper has the volume that holds the hosts file.
const etcFolder = "/.berth/etc"

func (d *driver) etcVolume() string { return "berth-" + d.home + ".etc" }

// canSkipNetwork is true of Docker, which sets up a network even where there is to be none. That is a tenth of a
// start, and a third before version 28. Desktop products and engines in a Mac's virtual machine are left out, since
// they map the paths of binds in ways of their own.
func (t traits) canSkipNetwork() bool {
	return !t.podman() && goruntime.GOOS == "linux" && !strings.Contains(t.OperatingSystem, "Desktop")
}

// skipNetworkSetup turns that work off. Loopback stays, but the engine then writes
// no hosts file, so ours is bound from its volume, if that has not been pruned.
func (d *driver) skipNetworkSetup(ctx context.Context, t traits, config *container.Config, host *container.HostConfig) {
	if !t.canSkipNetwork() {
		return
	}
	if etc, err := d.api.VolumeInspect(ctx, d.etcVolume()); err == nil && etc.Mountpoint != "" {
		config.NetworkDisabled = true
		host.Mounts = append(host.Mounts,
			// A mounted volume is never pruned.
			mount.Mount{Type: mount.TypeVolume, Source: etc.Name, Target: etcFolder, ReadOnly: true},
			mount.Mount{Type: mount.TypeBind, Source: etc.Mountpoint + "/hosts", Target: "/etc/hosts", ReadOnly: true})
	}
}
