package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/mount"

	"berth/journal/home"
	"berth/runtime"
	"berth/runtime/guest"
	"berth/runtime/link"
)

// trialMark is the value of labelCache on a trial's container, and on a throwaway's.
const trialMark = "trial"

func (d *driver) Trial(ctx context.Context) (started bool, err error) {
	if err := d.Check(ctx, runtime.Spec{}); err != nil {
		return false, err
	}
	t, err := d.describe(ctx)
	if err != nil {
		return false, err
	}
	err = d.call(ctx, queryTimeout, func(ctx context.Context) error {
		id, upload, err := d.trialImage(ctx, t)
		if started = id != ""; err != nil || !started {
			return err
		}
		return d.try(ctx, t, id, upload)
	})
	return started, err
}

// architecture is the engine's own, as Go and images name it.
func (t traits) architecture() string {
	return strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(cmp.Or(t.Architecture, goruntime.GOARCH))
}

// trialImage prefers a cache that has the guest. Any other image that the engine
// can run will do, since nothing of it is run: upload is then the guest to put in.
func (d *driver) trialImage(ctx context.Context, t traits) (id, upload string, err error) {
	images, err := d.api.ImageList(ctx, image.ListOptions{})
	if err != nil {
		return "", "", err
	}
	if i := slices.IndexFunc(images, func(i image.Summary) bool { return d.hasGuest(d.cacheTag(i)) }); i >= 0 {
		return images[i].ID, "", nil
	}
	native := t.architecture()
	for _, candidate := range images {
		if candidate.Labels[labelHome] != "" {
			continue // It belongs to a state folder, which may be about to remove it.
		}
		if found, err := d.api.ImageInspect(ctx, candidate.ID); err == nil && found.Os == "linux" &&
			found.Architecture == native {
			binary, err := runtime.FindGuest(d.self, native)
			return found.ID, binary.Path, err
		}
	}
	return "", "", nil
}

// try runs the guest with a real sandbox's flags, until it has reported.
func (d *driver) try(ctx context.Context, t traits, id, upload string) (err error) {
	name := "berth-" + d.home + ".trial-" + home.NewID()
	config, host := d.configure(t, runtime.Spec{}, id)
	config.Cmd = []string{"guest", guest.ModeTrial}
	config.Labels = map[string]string{labelHome: d.home, labelCache: trialMark}
	config.NetworkDisabled = t.canSkipNetwork()
	if upload != "" { // The read-only root refuses uploads too.
		host.Mounts = []mount.Mount{{Type: mount.TypeVolume, Target: path.Dir(runtime.GuestPath)}}
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
		defer cancel()
		if _, removeErr := d.remove(ctx, name); err == nil {
			err = removeErr
		}
	}()
	if err = d.create(ctx, name, config, host); err == nil && upload != "" {
		err = d.uploadGuest(ctx, name, upload)
	}
	if err != nil {
		return refusedTrial(err)
	}
	complaint := &link.Capture{Limit: 2000}
	output, err := d.attach(ctx, name, false, complaint)
	if err != nil {
		return refusedTrial(err)
	}
	defer output.Close()
	defer context.AfterFunc(ctx, func() { output.Close() })()
	if err := d.api.ContainerStart(ctx, name, container.StartOptions{}); err != nil {
		return refusedTrial(err)
	}
	var evidence runtime.Evidence
	if json.NewDecoder(io.LimitReader(output, 4000)).Decode(&evidence) != nil {
		return refusedTrial(cmp.Or(exitError(complaint), errSilent))
	}
	return evidence.Check()
}

func refusedTrial(err error) error {
	return runtime.StartFailed.Because(err).WithFix("correct the problem that the engine reports")
}

func (d *driver) uploadGuest(ctx context.Context, name, file string) error {
	program, err := os.Open(file)
	if err != nil {
		return err
	}
	defer program.Close()
	return d.upload(ctx, name, path.Dir(runtime.GuestPath), func(archive *tar.Writer) error {
		return addProgram(archive, path.Base(runtime.GuestPath), program)
	})
}

func (d *driver) Supports(ctx context.Context, spec runtime.Spec) error {
	if err := d.Check(ctx, spec); err != nil || len(spec.GPUs) == 0 {
		return err
	}
	t, err := d.describe(ctx)
	if err != nil {
		return err
	}
	// Docker offers GPUs if it finds this hook, which only an engine on this machine lets us look for.
	_, noHook := exec.LookPath("nvidia-container-runtime-hook")
	_, hasRuntime := t.Runtimes["nvidia"]
	elsewhere := !strings.HasPrefix(d.engine.Host, "unix://") || strings.Contains(t.OperatingSystem, "Docker Desktop")
	if noHook == nil || hasRuntime || elsewhere || t.podman() || t.hasCDI() {
		return nil
	}
	return runtime.NoGPU.Because(errors.New("the engine has neither the NVIDIA Container Toolkit nor a CDI device")).
		WithFix(installToolkit).OrWithoutGPU()
}
