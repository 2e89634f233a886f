// Package docker runs sandboxes through the Docker Engine API, which Podman,
// Colima, Docker Desktop and remote engines speak too.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"

	"berth/fingerprint"
	"berth/runtime"
)

// Labels on containers, volumes and images.
const (
	labelHome = "berth.home"
	labelName = "berth.name"
	labelID   = "berth.id"
	// labelOwner is the name again. A helper container needs it to be found, and
	// cannot have labelName, which would pass into the cache that it becomes.
	labelOwner = "berth.owner"
	labelCache = "berth.cache"
	labelImage = "berth.image"
)

type driver struct {
	api    *client.Client
	broken error // why the API client could not be created
	engine runtime.Engine
	home   string
	self   string
	getenv func(string) string

	inherited *inheritance // nil unless the sandboxes were made under an earlier id

	mu   sync.Mutex
	info *system.Info

	// cgroupsRefused is set once the engine has failed to make a cgroup for a default limit.
	cgroupsRefused atomic.Bool
}

// New returns the driver for one engine and the home with the given id. self is
// the path of Berth's own program, and getenv leads to the user's registry logins.
// Through sshFolder, if it is not empty, the home's processes share their ssh to the engine.
func New(engine runtime.Engine, homeID, sshFolder, self string, getenv func(string) string) runtime.Driver {
	d := &driver{engine: engine, home: homeID, self: self, getenv: getenv}
	d.api, d.broken = connect(engine, sshFolder, getenv)
	return d
}

func containerName(ref runtime.Ref) string { return "berth-" + ref.Name + "-" + ref.ID }
func helperName(ref runtime.Ref) string    { return containerName(ref) + ".helper" }

// volumes maps each of a name's folders to its volume.
func (d *driver) volumes(name string) map[string]string {
	prefix := "berth-" + d.filesHome() + "-" + name
	return map[string]string{runtime.Workspace: prefix + ".workspace", runtime.HomeDir: prefix + ".home"}
}

// describe asks the engine about itself, once: the answer takes it a while.
func (d *driver) describe(ctx context.Context) (traits, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.info == nil {
		err := d.call(ctx, queryTimeout, func(ctx context.Context) error {
			info, err := d.api.Info(ctx)
			if err == nil {
				err = d.completeOptions(ctx, traits{&info})
			}
			if err == nil {
				d.info = &info
			}
			return err
		})
		if err != nil {
			return traits{}, err
		}
	}
	return traits{d.info}, nil
}

// traits are what an engine reports about itself, such as its version and whether it is rootless.
type traits struct{ *system.Info }

// podman goes by a member that Docker always fills and Podman never does.
func (t traits) podman() bool { return t.InitBinary == "" }

func (t traits) rootless() bool { return slices.Contains(t.SecurityOptions, rootlessOption) }

// ignoresLimits is true of a rootless engine on cgroup v1, whatever controllers it reports.
func (t traits) ignoresLimits() bool { return t.rootless() && t.CgroupVersion == "1" }

func (t traits) atLeast(major, minor int) bool {
	var has [2]int
	_, _ = fmt.Sscanf(t.ServerVersion, "%d.%d", &has[0], &has[1])
	return slices.Compare(has[:], []int{major, minor}) >= 0
}

// user is who runs inside: one who may write the caller's files and is not the host's root.
func (t traits) user() (uid, gid int) {
	switch {
	case t.rootless():
		return 0, 0
	case os.Getuid() == 0:
		return runtime.SandboxUID, runtime.SandboxUID
	}
	return os.Getuid(), os.Getgid()
}

func (d *driver) Check(ctx context.Context, spec runtime.Spec) error {
	t, err := d.describe(ctx)
	if err != nil {
		return err
	}
	cannot := func(what, fix string) error { return runtime.Unsupported.Because(errors.New(what)).WithFix(fix) }
	unenforced := func(flag, without string) error {
		return runtime.Unsupported.Because(errors.New("the engine cannot enforce "+flag)).
			WithFix("enable that cgroup controller for the engine").OrWithoutLimit(flag, without)
	}
	// Podman's report of its controllers is wrong under cgroup v2. It refuses at create.
	l, trusted := spec.Limits, !t.podman() || t.CgroupVersion == "1"
	switch {
	case t.OSType != "linux":
		return cannot("the engine runs "+t.OSType+" containers", "switch it to Linux containers")
	case len(spec.Mounts) > 0 && !strings.HasPrefix(d.engine.Host, "unix://"):
		return cannot("the engine at "+d.engine.Host+" does not share this machine's files",
			"leave the mounts out with `--mount none`")
	case t.NCPU > 0 && l.MilliCPUs > int64(t.NCPU)*1000:
		return cannot(fmt.Sprintf("--cpus is more than the engine's %d processors", t.NCPU), "lower --cpus")
	case trusted && l.Memory > 0 && (!t.MemoryLimit || t.ignoresLimits()):
		return unenforced("--memory", fingerprint.DefaultLimit)
	case trusted && l.MilliCPUs > 0 && (!t.CPUCfsQuota || t.ignoresLimits()):
		return unenforced("--cpus", "none")
	case trusted && l.Pids > 0 && !t.isGVisor(spec.RuntimeClass) && (!t.PidsLimit || t.ignoresLimits()):
		return unenforced("--pids", fingerprint.DefaultLimit)
	}
	if _, err := runtime.FindGuest(d.self, t.architecture()); err != nil {
		return err
	}
	return checkRequests(t, spec)
}

// checkRequests refuses what an engine would drop without a word.
func checkRequests(t traits, spec runtime.Spec) error {
	return cmp.Or(checkGPUs(t, spec.GPUs), checkRuntimeClass(t, spec.RuntimeClass))
}

func (d *driver) List(ctx context.Context, name string) (instances []runtime.Instance, err error) {
	owner := labelOwner
	if name != "" {
		owner += "=" + name
	}
	err = d.call(ctx, queryTimeout, func(ctx context.Context) error {
		labels := filters.NewArgs(filters.Arg("label", owner))
		if d.inherited == nil { // A label filter cannot match either of two values.
			labels.Add("label", labelHome+"="+d.home)
		}
		containers, err := d.api.ContainerList(ctx, container.ListOptions{All: true, Filters: labels})
		instances = instancesOf(slices.DeleteFunc(containers, func(c container.Summary) bool {
			return !d.ownsLabels(c.Labels[labelOwner], c.Labels)
		}))
		return err
	})
	if _, classified := errors.AsType[*runtime.Error](err); err != nil && !classified && ctx.Err() == nil {
		err = d.unlistable(err)
	}
	return instances, err
}

// instancesOf goes by label and by the name that derives from it, so that a
// container that someone else made from one of our images is not taken for ours.
func instancesOf(containers []container.Summary) (instances []runtime.Instance) {
	for _, c := range containers {
		found := runtime.Instance{
			Ref:     runtime.Ref{Name: c.Labels[labelOwner], ID: c.Labels[labelID]},
			Running: c.State == container.StateRunning,
			Image:   c.Labels[labelImage],
		}
		found.Partial = slices.Contains(c.Names, "/"+helperName(found.Ref)) || found.Image == ""
		if !slices.Contains(c.Names, "/"+helperName(found.Ref)) &&
			!slices.Contains(c.Names, "/"+containerName(found.Ref)) {
			continue
		}
		if twin := slices.IndexFunc(instances, func(i runtime.Instance) bool { return i.Ref == found.Ref }); twin < 0 {
			instances = append(instances, found)
		} else if !found.Partial {
			instances[twin] = found
		}
	}
	return instances
}

func (d *driver) Files(ctx context.Context, name string) (found runtime.Presence, err error) {
	err = d.call(ctx, queryTimeout, func(ctx context.Context) error {
		for _, volume := range d.volumes(name) {
			if _, err := d.api.VolumeInspect(ctx, volume); err == nil {
				found++
			} else if !errdefs.IsNotFound(err) {
				return err
			}
		}
		return nil
	})
	return found, err
}

func (d *driver) RemoveFiles(ctx context.Context, name string) error {
	return d.call(ctx, changeTimeout, func(ctx context.Context) error {
		for _, volume := range d.volumes(name) {
			if err := d.removeVolume(ctx, name, volume); err != nil {
				return err
			}
		}
		return nil
	})
}
