package docker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"

	"berth/journal"
	"berth/runtime"
)

// An engine syncs its lists of images and containers, and not their files. After a power cut it can list an image whose
// files are empty, or a container that it cannot read. This file has what Berth does about that.

// syncStore puts the engine's files on the disk. It cannot reach those of an engine on another machine.
func (d *driver) syncStore(t traits) error {
	if _, err := os.Stat(t.DockerRootDir); err != nil || !strings.HasPrefix(d.engine.Host, "unix://") {
		return nil //nolint:nilerr // the folder is in the engine's virtual machine
	}

	for dir := t.DockerRootDir; ; dir = filepath.Dir(dir) {
		// Only root may open the folder of root's engine. The one above it is nearly always on the same file system.
		if err := journal.SyncFileSystem(dir); !errors.Is(err, fs.ErrPermission) || dir == filepath.Dir(dir) {
			return err
		}
	}
}

// syncNewContainer is for Podman. Docker unmounts a new container's overlay, and the kernel syncs on that.
func (d *driver) syncNewContainer(ctx context.Context) error {
	t, err := d.describe(ctx)
	if err != nil || !t.podman() {
		return err
	}
	return d.syncStore(t)
}

// commitDurably makes an image of a Ref's helper, and gives it its tag only once it is on the disk. Until then it has a
// tag of that Ref, by which a later attempt removes it.
func (d *driver) commitDurably(ctx context.Context, t traits, ref runtime.Ref, options container.CommitOptions) error {
	tag, draft := options.Reference, options.Reference+"-draft-"+ref.ID
	removeDraft := func() error {
		if _, err := d.api.ImageRemove(ctx, draft, image.RemoveOptions{}); !errdefs.IsNotFound(err) {
			return err
		}
		return nil
	}
	if err := removeDraft(); err != nil {
		return err
	}

	options.Reference = draft
	if _, err := d.api.ContainerCommit(ctx, helperName(ref), options); err != nil {
		return err
	}
	err := d.syncStore(t)
	if err == nil {
		err = d.api.ImageTag(ctx, draft, tag)
	}
	return errors.Join(err, removeDraft())
}

// unlistable explains why an engine cannot list this home's containers.
func (d *driver) unlistable(cause error) error {
	// Podman fails the whole list for one container whose layer it cannot read.
	found := regexp.MustCompile(`getting graph driver info "([0-9a-f]{12})`).FindStringSubmatch(cause.Error())
	if found == nil {
		return d.unreachable(cause) // It is starting, or stopping.
	}
	return runtime.Unreachable.Because(cause).WithFix("remove the container that Podman cannot read, as after a " +
		"power cut, with `podman rm --force " + found[1] + "`; the sandbox's files stay")
}
