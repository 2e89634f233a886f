package bwrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"berth/fingerprint"
	"berth/runtime"
	"berth/runtime/detach"
	"berth/runtime/guest"
	"berth/runtime/limits"
)

// Limits reads those of a running sandbox from its command line.
func (d driver) Limits(_ context.Context, spec runtime.Spec) (limits.InForce, error) {
	if spec.ID != "" {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", d.process(spec.Ref).PID()))
		args := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
		if _, inForce, found := limits.CutArgs(args); found {
			return inForce, nil
		}
		if len(line) > 0 {
			return limits.WithoutDefaults(spec.Limits), nil
		}
	}

	how, err := hostCgroups().best(thisMachine(), spec.Limits)
	return how.inForce, err
}

// thisMachine hopes for every cgroup. Whether there is one, best finds out.
func thisMachine() limits.Machine {
	var kibibytes int64
	meminfo, _ := os.ReadFile("/proc/meminfo")
	_, _ = fmt.Sscanf(string(meminfo), "MemTotal: %d kB", &kibibytes) // at 0, the limit is reported as unavailable

	// Under root the user inside is one that only sandboxes have. Anyone else's has a user namespace.
	uid, _ := user()
	ownCount := uid != os.Getuid() || limits.CountsPerNamespace(sysctl("kernel.osrelease"))
	return limits.Machine{Memory: kibibytes << 10, MemoryCgroup: true, PidsCgroup: true, OwnProcessCount: ownCount}
}

// best gives a cgroup to as many defaults as can have one. It refuses only a limit that was named.
func (c cgroups) best(machine limits.Machine, asked fingerprint.Limits) (how confinement, err error) {
	for _, try := range [][2]bool{{true, true}, {true, false}, {false, true}, {false, false}} {
		less := machine
		less.MemoryCgroup, less.PidsCgroup = machine.MemoryCgroup && try[0], machine.PidsCgroup && try[1]

		inForce := less.Settle(asked)
		how, err = c.choose(fingerprint.Limits{
			Memory: inForce.Memory.InCgroup(), MilliCPUs: asked.MilliCPUs, Pids: inForce.Pids.InCgroup()})
		if err == nil {
			how.inForce = inForce
			break
		}
	}
	return how, err
}

// startLimited starts a sandbox's process within its limits. A cgroup that looked usable may still be
// refused, as by a systemd that does not answer. The defaults then hold by their other means.
func (d driver) startLimited(ctx context.Context, process detach.Process, spec runtime.Spec, mode string,
	command detach.Command,
) error {
	host, machine := hostCgroups(), thisMachine()
	start := func() error {
		how, err := host.best(machine, spec.Limits)
		if err != nil {
			return err
		}
		l, err := d.launch(spec, mode, how.inForce)
		if err != nil {
			return err
		}
		defer l.close()

		command.Args, command.Files = l.command, l.files
		return how.start(ctx, process, command, spec.ID)
	}

	err := start()
	if errors.Is(err, errCgroupRefused) {
		machine.MemoryCgroup, machine.PidsCgroup = false, false
		err = start()
	}
	return err
}

// folderSizes are all 0 where bubblewrap cannot size a folder.
func (d driver) folderSizes(program, mode string, inForce limits.InForce) limits.FolderSizes {
	switch {
	case inForce.Memory.Value == 0 || !d.survey.canSizeFolders(program):
		return limits.FolderSizes{}
	case mode == guest.ModeOnce:
		return inForce.ThrowawayFolders()
	}
	return inForce.SandboxFolders()
}

// tmpfs adds a folder in memory.
func (l *launch) tmpfs(inside, mode string, size int64) {
	if size > 0 {
		l.add("--size", strconv.FormatInt(size, 10))
	}
	l.add("--perms", mode, "--tmpfs", inside)
}

func (d driver) RanOutOfMemory(_ context.Context, ref runtime.Ref) (bool, error) {
	return killedForMemory(d.process(ref)), nil
}
