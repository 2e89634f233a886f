package kube

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/journal"
	"berth/runtime"
	"berth/runtime/guest"
	"berth/runtime/kube/api"
	"berth/runtime/link"
	"berth/runtime/toolpack"
)

// Pods on different nodes cannot share a claim, so an installed agent is an archive in the state folder. Each pod that
// lacks it gets a copy beside its guest, where it lasts as long as the claim.
const (
	// annotationTools is the key of a pod's tools, which is their folder in tools.
	annotationTools = "berth.tools"
	// annotationFills marks the pod that installs them.
	annotationFills = "berth.fills-tools"
)

// receiveToolsScript runs the guest with the key $1 in the mode $2, for the tools with the key $3. Then it wakes
// furnish.sh.
const receiveToolsScript = `"/.berth/files/guests/$1/berth" guest "$2" "/.berth/files/tools/$3" || exit
if [ -p /.berth/setup/arrived ]; then echo 1<>/.berth/setup/arrived; fi`

// toolsOf gives each namespace a store of its own, so that one request tells which archives are in use. A cluster is
// known by its authority where it has one, since its address may change.
func toolsOf(cluster runtime.Cluster, toolPacks string) toolpack.Store {
	digest := fingerprint.Sum(fmt.Appendln(nil, cmp.Or(cluster.Authority, cluster.Server), cluster.Namespace))
	return toolpack.Store(filepath.Join(toolPacks, digest[len(digest)-16:]))
}

func (d *driver) HasTools(_ context.Context, key string) (bool, error) { return d.tools.Has(key) }

func (d *driver) SealTools(_ context.Context, key string) error { return d.tools.Seal(key) }

// UnusedCaches asks the cluster only if there is an archive. Images are for the nodes to clear away.
func (d *driver) UnusedCaches(ctx context.Context) (unused []runtime.Cache, err error) {
	keys, err := d.tools.Keys()
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	sets, err := d.api.StatefulSets().List(ctx, d.ofName(""))
	if err != nil {
		return nil, explain(err)
	}

	for _, key := range keys {
		uses := func(set api.StatefulSet) bool { return set.Spec.Template.Meta.Annotations[annotationTools] == key }
		if !slices.ContainsFunc(sets, uses) {
			unused = append(unused, runtime.Cache{Kind: runtime.ToolsCache, Name: key})
		}
	}
	return unused, nil
}

func (d *driver) RemoveCache(_ context.Context, cache runtime.Cache) error {
	return d.tools.Remove(cache.Name)
}

// addTools shows a Spec's tools in a pod, and keeps the pod to nodes that can run them.
func (d *driver) addTools(pod *api.Pod, spec runtime.Spec) error {
	if spec.Tools == "" {
		return nil
	}
	pod.Annotations[annotationTools] = spec.Tools
	if spec.FillTools {
		pod.Annotations[annotationFills] = "true"
	}
	furnish, sandbox := &pod.Spec.InitContainers[0], &pod.Spec.Containers[0]
	furnish.Env = append(furnish.Env, api.EnvVar{Name: "TOOLS", Value: spec.Tools})
	sandbox.VolumeMounts = append(sandbox.VolumeMounts, api.VolumeMount{
		Name: filesVolume, SubPath: "tools/" + spec.Tools, MountPath: runtime.ToolsDir, ReadOnly: !spec.FillTools,
	})

	archive, err := d.archiveFor(*pod)
	if archive == nil {
		return err
	}
	defer archive.Close()
	if pod.Spec.NodeSelector["kubernetes.io/arch"], err = toolpack.Architecture(archive); err != nil {
		return &journal.DamagedError{Path: archive.Name(), Err: err}
	}
	return nil
}

// archiveFor returns the archive that a pod's tools start from, or nil for a first install.
func (d *driver) archiveFor(pod api.Pod) (archive *os.File, err error) {
	key := pod.Annotations[annotationTools]
	if pod.Annotations[annotationFills] != "" {
		archive, err = d.tools.Reopen(key)
		return archive, ignore(err, fs.ErrNotExist)
	}
	if archive, err = d.tools.Open(key); errors.Is(err, fs.ErrNotExist) {
		return nil, runtime.StartFailed.Because(errToolsGone)
	}
	return archive, err
}

var errToolsGone = errors.New("the agent's installation is gone")

// sendTools gives a pod that has its guest its tools too, unless it has them or needs none.
func (d *driver) sendTools(ctx context.Context, pod api.Pod) error {
	key := pod.Annotations[annotationTools]
	if key == "" {
		return nil
	}
	receiver := d.exec(ctx, pod.Name, furnishContainer,
		"/bin/sh", "-c", receiveToolsScript, "receive", pod.Annotations[annotationGuest], guest.ModeReceiveTools, key)
	defer receiver.Close()
	defer context.AfterFunc(ctx, func() { receiver.Close() })()

	answers := bufio.NewReader(io.LimitReader(receiver, 1<<10))
	if _, err := answers.ReadString('\n'); err != nil {
		return ignore(err, io.EOF)
	}
	archive, err := d.archiveFor(pod)
	switch {
	case err != nil:
	case archive == nil:
		_, err = fmt.Fprintln(receiver, 0)
	default:
		defer archive.Close()
		err = writeSized(receiver, archive, false)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, answers)
	}
	return err
}

// saveTools stores what a running pod has installed.
func (d *driver) saveTools(ctx context.Context, pod, key string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return d.tools.Save(key, func(archive io.Writer) error {
		// The library only logs a failure to write a command's output, and may take a cut stream for a finished one.
		packed, output := io.Pipe()
		defer packed.Close()
		go func() {
			said := &link.Capture{Limit: 2000}
			command := []string{runtime.GuestPath, "guest", guest.ModePackTools}
			err := d.api.Exec(ctx, pod, guestContainer, command, api.Streams{Stdout: output, Stderr: said})
			if _, exited := errors.AsType[*api.ExitError](err); exited {
				err = fmt.Errorf("the agent's installation cannot be packed: %s", strings.TrimSpace(said.String()))
			}
			output.CloseWithError(err)
		}()
		return toolpack.CopyWhole(archive, packed)
	})
}
