// Package bwrap runs sandboxes with bubblewrap over the host's /usr: no daemon
// and no download.
package bwrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"berth/journal"
	"berth/journal/home"
	"berth/runtime"
	"berth/runtime/detach"
	"berth/runtime/guest"
)

// driver keeps no record of its own: a sandbox exists while its process has a folder.
type driver struct {
	home   home.Home
	self   string
	survey *survey
}

// New returns the driver for a home. self is the path of Berth's own program.
func New(h home.Home, self string) runtime.Driver { return driver{h, self, newSurvey()} }

func (d driver) process(ref runtime.Ref) detach.Process {
	return detach.Process(d.home.Process(ref.Name, home.Sandbox, ref.ID))
}

// folders maps each of a name's folders inside to its place on the host.
func (d driver) folders(name string) map[string]string {
	return map[string]string{
		runtime.Workspace: filepath.Join(d.home.Files(name), "workspace"),
		runtime.HomeDir:   filepath.Join(d.home.Files(name), "home"),
	}
}

func (d driver) List(ctx context.Context, name string) ([]runtime.Instance, error) {
	if name == "" {
		return d.listAll(ctx)
	}
	ids, err := journal.Names(d.home.Processes(name, home.Sandbox))
	if err != nil {
		return nil, err
	}
	instances := make([]runtime.Instance, len(ids))
	for i, id := range ids {
		instances[i].Ref = runtime.Ref{Name: name, ID: id}
		if instances[i].Running, err = d.process(instances[i].Ref).Alive(); err != nil {
			return nil, err
		}
	}
	return instances, nil
}

func (d driver) listAll(ctx context.Context) (all []runtime.Instance, err error) {
	names, err := d.home.Traces()
	for _, name := range names {
		instances, listErr := d.List(ctx, name)
		all, err = append(all, instances...), errors.Join(err, listErr)
	}
	return all, err
}

func (d driver) Files(_ context.Context, name string) (runtime.Presence, error) {
	found := runtime.NoFiles
	for _, dir := range d.folders(name) {
		if _, err := os.Stat(dir); err == nil {
			found++
		} else if !errors.Is(err, fs.ErrNotExist) {
			return 0, &journal.DamagedError{Path: dir, Err: err}
		}
	}
	return found, nil
}

// Prepare has nothing to fetch: the host's /usr is the image.
func (driver) Prepare(
	_ context.Context, _ runtime.Ref, want runtime.ImageRequest, _ func(runtime.Progress),
) (string, error) {
	return "", checkNeeds(want.Needs)
}

func checkNeeds(programs []string) error {
	for _, program := range programs {
		if !slices.ContainsFunc(runtime.Candidates(program, runtime.DefaultPath), func(path string) bool {
			_, err := os.Stat(path)
			return err == nil
		}) {
			return runtime.ImageLacks.Because(errors.New("this machine's system folders have no " + program)).
				WithFix("install " + program + " with the system's package manager").OrUseRuntime(otherRuntime)
		}
	}
	return nil
}

func (d driver) Create(_ context.Context, spec runtime.Spec) error {
	if err := d.home.MarkFiles(spec.Name); err != nil {
		return err
	}
	folders := slices.Sorted(maps.Values(d.folders(spec.Name)))
	if err := journal.MakeDir(append(folders, string(d.process(spec.Ref)))...); err != nil {
		return err
	}
	for _, dir := range folders {
		if err := chownToSandboxUser(dir, os.Chown); err != nil {
			return &journal.WriteError{Path: dir, Err: err}
		}
	}
	return d.noteTools(spec)
}

// chownToSandboxUser hands a path to the user inside, where that is another user.
func chownToSandboxUser(path string, chown func(string, int, int) error) error {
	if uid, gid := user(); uid != os.Getuid() {
		return chown(path, uid, gid)
	}
	return nil
}

// user is who runs inside: the caller, unless that is root.
func user() (uid, gid int) {
	if os.Getuid() == 0 {
		return runtime.SandboxUID, runtime.SandboxUID
	}
	return os.Getuid(), os.Getgid()
}

func (d driver) Start(ctx context.Context, spec runtime.Spec) (fresh bool, err error) {
	process := d.process(spec.Ref)
	if alive, err := process.Alive(); alive || err != nil {
		return false, err
	}
	if err := errors.Join(runtime.CheckMounts(spec.Mounts), d.makeMountPoints(spec)); err != nil {
		return false, err
	}
	if spec.Mounts, err = spec.Binds(); err != nil {
		return false, err
	}
	noteProgram(process)
	err = d.startLimited(ctx, process, spec, guest.ModeServe, detach.Command{Listen: true})
	return err == nil, err
}

// Attach has nothing quicker than the socket, and what the guest prints is in its folder.
func (d driver) Attach(ctx context.Context, ref runtime.Ref, _ io.Writer) (io.ReadWriteCloser, error) {
	return d.Dial(ctx, ref)
}

func (d driver) Dial(ctx context.Context, ref runtime.Ref) (io.ReadWriteCloser, error) {
	conn, err := d.process(ref).Dial(ctx)
	if err != nil {
		if output := d.process(ref).Output(); output != "" {
			err = errors.New(output)
		}
		return nil, runtime.StartFailed.Because(fmt.Errorf("it is not running: %w", err))
	}
	return conn, nil
}

func (d driver) Stop(ctx context.Context, ref runtime.Ref) error {
	if err := d.process(ref).Stop(ctx); err != nil {
		return err
	}
	return releaseCgroups(ctx, d.process(ref))
}

func (d driver) Remove(ctx context.Context, ref runtime.Ref) error {
	if err := d.Stop(ctx, ref); err != nil {
		return err
	}
	return d.process(ref).Remove(ctx)
}

func (d driver) RemoveFiles(ctx context.Context, name string) error {
	d.sweepThrowaways(ctx) // A kill or a power cut can leave the folder of one that worked on these files.
	if !d.home.FilesMarked(name) {
		return nil
	}
	return d.home.EraseFiles(name)
}
