package docker

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"berth/fingerprint"
	"berth/runtime"
)

// A cache is a base image with the guest and the user's folders added. Uploading
// the guest into each container would double the time of a create. The tag is
// keyed by all that goes in, and appears only when the commit is complete.
type cache struct {
	tag     string
	guest   runtime.Binary
	path    string // the image's PATH
	user    imageUser
	volumes []string // those that the image declares
}

func (d *driver) cacheOf(ctx context.Context, t traits, base string) (cache, error) {
	found, err := d.api.ImageInspect(ctx, base)
	if err != nil {
		return cache{}, err
	}
	guest, err := runtime.FindGuest(d.self, found.Architecture)
	if err != nil {
		return cache{}, err
	}
	uid, gid := t.user()
	key := fingerprint.Sum(fmt.Appendln(nil, found.ID, guest.Digest, uid, gid))
	c := cache{tag: d.cachePrefix() + key[len(key)-24:], guest: guest, path: runtime.DefaultPath}
	if found.Config != nil {
		c.user.name, c.volumes = found.Config.User, slices.Sorted(maps.Keys(found.Config.Volumes))
		for _, pair := range found.Config.Env {
			if home, ok := strings.CutPrefix(pair, "HOME="); ok {
				c.user.home = home
			}
			if search, ok := strings.CutPrefix(pair, "PATH="); ok {
				c.path = search
			}
		}
	}
	return c, nil
}

func (d *driver) cachePrefix() string { return "localhost/berth-cache:" + d.home + "-" }

// fillCache also checks that the image has the programs that are needed.
func (d *driver) fillCache(ctx context.Context, t traits, ref runtime.Ref, base string, needs []string) (err error) {
	cached, err := d.cacheOf(ctx, t, base)
	if err != nil {
		return err
	}
	if found, err := d.api.ImageInspect(ctx, cached.tag); err == nil && found.Config != nil {
		checked := strings.Fields(found.Config.Labels[labelCache])
		// Agents that share an image must not take turns at filling its cache.
		if needs = slices.Compact(slices.Sorted(slices.Values(append(checked, needs...)))); len(needs) == len(checked) {
			_, err := d.remove(ctx, helperName(ref)) // a killed run may have left it
			return err
		}
	}
	helper := helperName(ref)
	if _, err := d.remove(ctx, helper); err != nil {
		return err
	}
	host := &container.HostConfig{NetworkMode: "none"}
	if t.canSkipNetwork() {
		if err := d.makeVolume(ctx, d.etcVolume(),
			map[string]string{labelHome: d.home, labelCache: "etc"}); err != nil {
			return err
		}
		host.Mounts = []mount.Mount{{Type: mount.TypeVolume, Source: d.etcVolume(), Target: etcFolder}}
	}
	host.Mounts = append(host.Mounts, withoutVolumes(cached.volumes)...)
	config := &container.Config{Image: base, Entrypoint: []string{runtime.GuestPath}, Labels: d.labels(ref)}
	config.Labels[labelCache] = strings.Join(needs, " ")
	if err := d.create(ctx, helper, config, host); err != nil {
		return runtime.StartFailed.Because(err)
	}
	defer func() {
		_, removeErr := d.remove(ctx, helper)
		err = errors.Join(err, removeErr)
	}()
	for _, program := range needs {
		if !slices.ContainsFunc(runtime.Candidates(program, cached.path), func(path string) bool {
			_, err := d.api.ContainerStatPath(ctx, helper, path)
			return !errdefs.IsNotFound(err)
		}) {
			return runtime.ImageLacks.Because(errors.New("it has no " + program)).
				WithFix("choose an image that has " + program + ", with --image or --from, or install it with --package")
		}
	}
	if err := d.handOverFiles(ctx, t, helper, cached.user); err != nil {
		return err
	}
	if err := d.uploadBaseFiles(ctx, t, helper, cached.guest); err != nil {
		return err
	}
	// Podman refuses a commit with no body, and Docker fills an empty one from the container.
	// Podman also reads only one label from each change.
	return d.commitDurably(ctx, t, ref, container.CommitOptions{Reference: cached.tag,
		Config:  &container.Config{},
		Changes: []string{"LABEL " + labelOwner + "=-", "LABEL " + labelID + "=-"}})
}

// uploadBaseFiles uploads the guest, and the folders from which empty volumes take their owner.
func (d *driver) uploadBaseFiles(ctx context.Context, t traits, helper string, guest runtime.Binary) error {
	program, err := os.Open(guest.Path)
	if err != nil {
		return err
	}
	defer program.Close()
	uid, gid := t.user()
	passwd := append([]byte(runtime.Passwd(uid, gid)), d.read(ctx, helper, "/etc/passwd")...)
	group := append([]byte(runtime.Group(gid)), d.read(ctx, helper, "/etc/group")...)
	sshConfig := append(d.read(ctx, helper, runtime.SSHConfigPath), runtime.SSHConfig...)

	err = d.upload(ctx, helper, "/", func(archive *tar.Writer) error {
		folder := func(name string, mode int64, uid, gid int) error {
			return archive.WriteHeader(&tar.Header{
				Typeflag: tar.TypeDir, Name: name[1:] + "/", Mode: mode, Uid: uid, Gid: gid,
			})
		}
		return errors.Join(
			folder("/tmp", 0o1777, 0, 0), folder(runtime.Workspace, 0o755, uid, gid),
			folder(runtime.HomeDir, 0o755, uid, gid),
			folder(path.Dir(runtime.GuestPath), 0o755, 0, 0), folder(runtime.ToolsDir, 0o755, uid, gid),
			addProgram(archive, runtime.GuestPath[1:], program),
			addFile(archive, "etc/passwd", 0o644, passwd), addFile(archive, "etc/group", 0o644, group),
			addFile(archive, runtime.SSHConfigPath[1:], 0o644, sshConfig))
	})
	if err != nil || !t.canSkipNetwork() {
		return err
	}
	if len(d.read(ctx, helper, etcFolder+"/hosts")) > 0 {
		return nil // other sandboxes have it bound
	}
	return d.upload(ctx, helper, etcFolder, func(archive *tar.Writer) error {
		return addFile(archive, "hosts", 0o644, []byte(runtime.Hosts))
	})
}

// read returns a small file of a container, or nothing if it has none.
func (d *driver) read(ctx context.Context, name, file string) []byte {
	stream, _, err := d.api.CopyFromContainer(ctx, name, file)
	if err != nil {
		return nil
	}
	defer stream.Close()
	archive := tar.NewReader(stream)
	if _, err := archive.Next(); err != nil {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(archive, 1<<20))
	return content
}
