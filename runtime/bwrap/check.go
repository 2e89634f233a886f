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
	"strings"
	"time"

	"berth/runtime"
	"berth/runtime/detach"
	"berth/runtime/guest"
)

// AppArmorProfile lets bubblewrap run where AppArmor restricts user namespaces.
//
//go:embed apparmor.profile
var AppArmorProfile string

// Check starts a real sandbox, since no setting tells for sure whether one can start.
func (d driver) Check(ctx context.Context, spec runtime.Spec) error {
	spec.Mounts = nil // their places may be in folders that do not exist yet
	l, err := d.launch(spec, guest.ModeTrial)
	if err != nil {
		return err
	}
	defer l.close()
	if _, err := hostCgroups().choose(spec.Limits); err != nil {
		return err
	}
	if err := checkNeeds(spec.Needs); err != nil {
		return err
	}
	evidence, complaint, err := try(ctx, l)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		said := cmp.Or(complaint, "bwrap: "+err.Error())
		cause := errors.New(said)
		if aboutNamespaces(said) {
			cause = fmt.Errorf("%w: %s", runtime.ErrNoNamespaces, said)
		}
		return runtime.Unsupported.Because(cause).WithFix(advise(said, sysctl))
	}
	return evidence.Check()
}

// aboutNamespaces also knows how AppArmor's restriction shows: the namespace is made, with no rights in it.
func aboutNamespaces(said string) bool {
	return strings.Contains(said, "namespace") || strings.Contains(said, "uid map") || strings.Contains(said, "RTM_NEWADDR")
}

func (d driver) Trial(ctx context.Context) (bool, error) { return true, d.Check(ctx, runtime.Spec{}) }

func (driver) Supports(_ context.Context, spec runtime.Spec) error {
	if _, err := hostCgroups().choose(spec.Limits); err != nil {
		return err
	}
	return (&launch{made: map[string]bool{"/": true}}).gpus(spec)
}

// try returns as soon as the guest has reported: taking the namespaces down again
// takes the kernel as long as all the rest.
func try(ctx context.Context, l *launch) (evidence runtime.Evidence, complaint string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, l.command[0], append([]string{"--die-with-parent"}, l.command[1:]...)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr, cmd.WaitDelay = []string{}, &stderr, time.Second
	cmd.ExtraFiles = append(make([]*os.File, detach.FirstFD-3), l.files...)
	report, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return evidence, "", err
	}
	if err := json.NewDecoder(report).Decode(&evidence); err != nil {
		err = cmp.Or(cmd.Wait(), err)
		return evidence, strings.TrimSpace(stderr.String()), err
	}
	go func() { _ = cmd.Wait() }()
	return evidence, "", nil
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}

// advise turns bubblewrap's complaint into what would mend it.
func advise(said string, sysctl func(string) string) string {
	const orDocker = "; or use --runtime docker"
	switch {
	case strings.Contains(said, "Unknown option"):
		return "install bubblewrap 0.5 or later" + orDocker
	case strings.Contains(said, "mount proc"):
		return "/proc cannot be mounted because parts of it are masked, as in a container: start that container with `--security-opt systempaths=unconfined`" + orDocker
	case sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces here: allow them for bubblewrap with " +
			"`berth apparmor-profile | sudo tee /etc/apparmor.d/berth-bwrap && sudo apparmor_parser -r /etc/apparmor.d/berth-bwrap`" + orDocker
	case sysctl("kernel.unprivileged_userns_clone") == "0":
		return "allow user namespaces with `sudo sysctl kernel.unprivileged_userns_clone=1`" + orDocker
	case sysctl("user.max_user_namespaces") == "0":
		return "allow user namespaces with `sudo sysctl user.max_user_namespaces=15000`" + orDocker
	}
	return "run Berth where it may make user namespaces, which most containers forbid" + orDocker
}
