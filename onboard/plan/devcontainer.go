package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/onboard/devcontainer"
	"berth/onboard/fault"
	"berth/onboard/option"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/gitfile"
)

// devContainerAt returns the dev container's file that a value of --from stands for, or "" if it is for a Dockerfile.
func devContainerAt(from string) string {
	if info, err := os.Stat(from); err != nil || !info.IsDir() {
		if devcontainer.IsFile(from) {
			return from
		}
		return ""
	}
	if _, err := os.Lstat(filepath.Join(from, "Dockerfile")); err == nil && filepath.Base(from) != ".devcontainer" {
		return ""
	}
	return devcontainer.InFolder(from)
}

// chooseDevContainer settles which dev container's file the plan has, and reports whether there is one.
func (p *Draft) chooseDevContainer() bool {
	dev := &p.Plan.Settings.DevContainer
	if p.Options.Has("env") { // The flag has replaced the whole list.
		dev.Gave.Env = nil
	}
	if p.Options.Has("build-arg") {
		dev.Gave.Args = nil
	}
	dev.Gave.Target = dev.Gave.Target && !p.Options.Has("target")
	dev.Gave.Ports = dev.Gave.Ports && !p.Options.Has("publish")

	file := dev.File
	image, namesImage := p.Options.Last("image")
	namesImage = namesImage && image != option.None
	if from, named := p.Options.Last("from"); namesImage || from == option.None {
		file = ""
	} else if named {
		file = devContainerAt(from)
	}
	if file == dev.File {
		return dev.Exists()
	}

	p.Plan = p.Plan.WithoutGiven()
	p.Plan.Settings.Source = fingerprint.Source{}
	if !namesImage {
		p.Plan.Inputs.Image = ""
	}
	*dev = registry.DevContainer{File: file, SkipStages: dev.SkipStages}
	dev.Gave.Ports = dev.Exists() && !p.Options.Has("publish") && len(p.Plan.Settings.Publish) == 0
	return dev.Exists()
}

// devContainer reads the dev container's file, and takes from it what no flag has given.
// It comes after the mounts and the repository, which say where the project is in the sandbox.
func (p *Draft) devContainer(ctx context.Context) error {
	dev := &p.Plan.Settings.DevContainer
	if !dev.Exists() || p.Request.StartOnly {
		return nil
	}

	before := p.Plan
	err := p.readDevContainer(ctx)
	_, blamed := errors.AsType[*fault.InputError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, fs.ErrNotExist) && p.keepsDevContainer():
		p.Plan = before
		p.warnf("the sandbox keeps its dev container's settings, since a file that they came from is gone: %v", err)
		return nil
	case err == nil || blamed:
		return err
	}

	bad := &fault.InputError{Flag: "from", Err: fmt.Errorf("%s: %w", dev.File, err)}
	if errors.Is(err, devcontainer.ErrCompose) {
		bad.Fix = devcontainer.WayOn + "; --service or --forward gives it a database"
	}
	return bad
}

// keepsDevContainer reports whether the sandbox was made from the plan's file, and nothing asks to read that again.
func (p *Draft) keepsDevContainer() bool {
	row := p.sandbox.Row
	return row.HasSandbox() && row.Settings.DevContainer.File == p.Plan.Settings.DevContainer.File &&
		p.Request.Recreate == option.RecreateNever && !p.Options.Has("from", "env", "build-arg", "target", "context")
}

func (p *Draft) readDevContainer(ctx context.Context) error {
	settings := &p.Plan.Settings
	dev := &settings.DevContainer
	project, err := devcontainer.ProjectOf(dev.File)
	if err != nil {
		return err
	}
	folder, isInside := p.placeOf(project.Dir)
	config, err := project.Read(ctx, devcontainer.Workspace{
		Name: filepath.Base(project.Dir), Folder: folder, ID: p.sandbox.Row.Name,
	})
	if err != nil {
		return err
	}

	givesPorts := dev.Gave.Ports
	p.Plan = p.Plan.WithoutGiven()
	if err := p.takeImage(project, config); err != nil {
		return err
	}
	p.takeVariables(config.Env)
	dev.Gave.Ports = givesPorts
	if givesPorts {
		settings.Publish = p.placePorts(ctx, p.withoutAgentsPorts(project, config.Ports))
	}
	dev.Stages, dev.Folder, dev.LeftOut = config.Stages, folder, config.LeftOut

	published := p.sandbox.Row.Settings.DevContainer
	if published.Exists() && !p.Options.Has("from") && slices.Equal(published.LeftOut, dev.LeftOut) {
		return nil // All has been said before.
	}
	for _, line := range dev.LeftOut {
		p.events.Warn("left out of the dev container: " + line)
	}
	if !isInside && len(dev.Stages) > 0 && !dev.SkipStages {
		p.warnf("the dev container's commands run without the project's files: --repo %s brings those",
			fault.Quote(project.Dir))
	}
	return nil
}

// placeOf returns where a folder of this machine is in the sandbox, or else the working folder.
func (p *Draft) placeOf(dir string) (folder string, isInside bool) {
	repo := p.Plan.Settings.Repo
	for _, m := range append([]fingerprint.Mount{{Host: repo.Host, Guest: repo.Guest}}, p.Plan.Inputs.Mounts...) {
		if m.Host != "" && runtime.Within(dir, m.Host) {
			return path.Join(m.Guest, strings.TrimPrefix(dir, m.Host)), true
		}
	}
	return cmp.Or(p.Plan.Settings.WorkingFolder(), runtime.Workspace), false
}

// takeImage takes the file's image, or its build.
func (p *Draft) takeImage(project devcontainer.Project, config devcontainer.Config) (err error) {
	in, source, gave := &p.Plan.Inputs, &p.Plan.Settings.Source, &p.Plan.Settings.DevContainer.Gave
	if config.Dockerfile == "" {
		for _, flag := range []string{"context", "target", "build-arg"} {
			if value, named := p.Options.Last(flag); named && value != option.None {
				return refuse(flag, "the dev container names an image, and builds nothing")
			}
		}
		in.Build, *source = fingerprint.Build{}, fingerprint.Source{}
		if in.Image, err = runtime.ParseImage(config.Image); err != nil {
			return fmt.Errorf("its image, %.100q: %w", config.Image, err)
		}
		return nil
	}

	in.Image = ""
	if source.Dockerfile, err = project.File(config.Dockerfile); err != nil {
		return fmt.Errorf("its Dockerfile: %w", err)
	}
	in.Build.Args, gave.Args = underlay(in.Build.Args, config.Args)
	if gave.Target = in.Build.Target == ""; gave.Target {
		in.Build.Target = config.Target
	}

	if dir, named := p.Options.Last("context"); dir == option.None {
		source.Context = ""
	} else if named {
		real, _ := filepath.EvalSymlinks(dir) // The scan reports a folder that is missing.
		source.Context = cmp.Or(real, dir)
	}
	if gave.Context = source.Context == ""; gave.Context {
		source.Context, err = p.contextIn(project, config.Context)
	}
	return err
}

// contextIn returns the folder that the file names as its build's context, if the file may have it.
func (p *Draft) contextIn(project devcontainer.Project, named string) (string, error) {
	dir, err := project.Resolve(named)
	if home, _ := filepath.EvalSymlinks(p.store.Getenv("HOME")); err == nil && home != "" && runtime.Within(home, dir) {
		err = fmt.Errorf("%.200q holds your whole home folder", named)
	}
	if err != nil {
		return "", &fault.InputError{
			Flag: "from", Err: fmt.Errorf("the dev container's context: %w", err),
			Fix: "correct the file, or add --context with a folder that the build may read",
		}
	}
	return dir, nil
}

// takeVariables adds those of the file's variables that are not an --env, a --secret or a --credential.
func (p *Draft) takeVariables(env map[string]string) {
	secrets, named := p.Options.List("secret")
	if !named {
		secrets = slices.Collect(maps.Keys(p.Plan.Settings.Handed))
	}
	credentials, _, _ := p.listCredentials() // p.credentials reports an error
	for _, name := range append(option.SecretNames(secrets...), credentials.Variables()...) {
		delete(env, name)
	}
	p.Plan.Inputs.Env, p.Plan.Settings.DevContainer.Gave.Env = underlay(p.Plan.Inputs.Env, env)
}

// underlay returns the user's pairs laid over the file's, and the names that are the file's.
func underlay(users, files map[string]string) (all map[string]string, given []string) {
	all = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if _, own := users[name]; !own {
			all[name], given = files[name], append(given, name)
		}
	}
	maps.Copy(all, users)
	return all, given
}

// unwantedInBuild returns what keeps a file out of the plan's build context: for a dev container, what git leaves out.
// Ignored files are where a project's keys are, and the file's Dockerfile could send them anywhere.
func (p *Draft) unwantedInBuild() fingerprint.Omit {
	if !p.Plan.Settings.DevContainer.Exists() {
		return nil
	}
	dir := p.Plan.Settings.Source.Context
	if project, err := devcontainer.ProjectOf(p.Plan.Settings.DevContainer.File); err == nil &&
		runtime.Within(dir, project.Dir) {
		dir = project.Dir
	}
	return gitfile.EnvironmentOf(p.store.Getenv).IgnoresIn(dir).Has
}

// devContainerForCommand is devContainer for a throwaway, which has no network and so no use for ports or commands.
func (p *Draft) devContainerForCommand(ctx context.Context) error {
	dev := &p.Plan.Settings.DevContainer
	dev.Gave.Ports, dev.SkipStages = false, true
	err := p.devContainer(ctx)
	if len(dev.Stages) > 0 {
		p.events.Warn("`berth run` does not run the dev container's commands: make them part of your own")
	}
	return err
}
