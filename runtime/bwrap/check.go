package bwrap

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"berth/runtime"
	"berth/runtime/detach"
	"berth/runtime/guest"
	"berth/runtime/limits"
)

// AppArmorProfile lets bubblewrap run where AppArmor restricts user namespaces.
//
//go:embed apparmor.profile
var AppArmorProfile string

// Check makes real namespaces, since no setting tells for sure whether that works. It
// runs no guest in them, which would double its time: a create has the guest's evidence.
func (d driver) Check(ctx context.Context, spec runtime.Spec) error {
	program, err := findBubblewrap()
	if err != nil {
		return err
	}
	d.survey.begin(program)
	if _, err := runtime.FindGuest(d.self, goruntime.GOARCH); err != nil {
		return err
	}
	if err := cmp.Or(d.Supports(ctx, spec), checkNeeds(spec.Needs)); err != nil {
		return err
	}
	if uid, _ := user(); uid != os.Getuid() && !hasEveryUser() {
		_, err := d.Trial(ctx) // Only a real guest can tell whether it may change to its user.
		return err
	}
	l := newLaunch()
	l.namespaces()
	l.programs()
	l.add("--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/tmp")
	l.command = slices.Concat([]string{program}, l.options, []string{"/bin/sh", "-c", "echo {}"})
	_, err = try(ctx, l)
	return err
}

// hasEveryUser is false in a user namespace, such as a rootless container's.
func hasEveryUser() bool {
	mapping, _ := os.ReadFile("/proc/self/uid_map")
	return slices.Equal(strings.Fields(string(mapping)), []string{"0", "0", "4294967295"})
}

func (d driver) Trial(ctx context.Context) (bool, error) {
	l, err := d.launch(runtime.Spec{}, guest.ModeTrial, limits.InForce{})
	if err != nil {
		return true, err
	}
	defer l.close()
	evidence, err := try(ctx, l)
	if err != nil {
		return true, err
	}
	return true, evidence.Check()
}

// refusal explains a sandbox that did not start by what bubblewrap said.
func refusal(said string) error {
	cause := errors.New(said)
	if isNamespaceError(said) {
		cause = fmt.Errorf("%w: %s", runtime.ErrNoNamespaces, said)
	}
	return runtime.Unsupported.Because(cause).WithFix(advise(said, sysctl)).OrUseRuntime(otherRuntime)
}

// isNamespaceError also knows how AppArmor's restriction shows: the namespace is made, with no rights in it.
func isNamespaceError(said string) bool {
	return strings.Contains(said, "namespace") || strings.Contains(said, "uid map") ||
		strings.Contains(said, "RTM_NEWADDR")
}

func (driver) Supports(_ context.Context, spec runtime.Spec) error {
	if _, err := hostCgroups().best(thisMachine(), spec.Limits); err != nil {
		return err
	}
	return newLaunch().gpus(spec)
}

// try returns as soon as the sandbox has reported: taking the namespaces down again
// takes the kernel as long as all the rest.
func try(ctx context.Context, l *launch) (evidence runtime.Evidence, err error) {
	limited, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(limited, l.command[0], append([]string{"--die-with-parent"}, l.command[1:]...)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr, cmd.WaitDelay = []string{}, &stderr, time.Second
	cmd.ExtraFiles = append(make([]*os.File, detach.FirstFD-3), l.files...)
	report, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		if err = json.NewDecoder(report).Decode(&evidence); err == nil {
			go func() { _ = cmd.Wait() }()
			return evidence, nil
		}
		err = cmp.Or(cmd.Wait(), err)
	}
	if ctx.Err() != nil {
		return evidence, context.Cause(ctx)
	}
	return evidence, refusal(cmp.Or(strings.TrimSpace(stderr.String()), "bwrap: "+err.Error()))
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}

// advise returns the fix for an error that bubblewrap printed.
func advise(said string, sysctl func(string) string) string {
	switch {
	case strings.Contains(said, "Unknown option"):
		return "install bubblewrap 0.5 or later"
	case strings.Contains(said, "execvp /bin/sh"):
		return "install a shell under /usr: the sandbox sees only the system folders, " +
			"and this system's shell is elsewhere, as on NixOS"
	case strings.Contains(said, "mount proc"):
		return "/proc cannot be mounted because parts of it are masked, as in a container: " +
			"start that container with `--security-opt systempaths=unconfined`"
	case sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces here: allow them for bubblewrap with " +
			"`berth apparmor-profile | sudo tee /etc/apparmor.d/berth-bwrap && sudo apparmor_parser -r " +
			"/etc/apparmor.d/berth-bwrap`"
	case sysctl("kernel.unprivileged_userns_clone") == "0":
		return "allow user namespaces with `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case sysctl("user.max_user_namespaces") == "0":
		return "allow user namespaces with `sudo sysctl user.max_user_namespaces=15000`"
	}
	return "run Berth where it may make user namespaces, such as outside a container"
}
