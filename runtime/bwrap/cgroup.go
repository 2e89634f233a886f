package bwrap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"berth/fingerprint"
	"berth/journal"
	"berth/runtime"
	"berth/runtime/detach"
	"berth/runtime/limits"
)

// cgroups is where this machine keeps them.
type cgroups struct {
	root       string // the mount point
	membership string // the file that lists the caller's own
	runtimeDir string // where the caller's systemd listens
	uid        int
}

func hostCgroups() cgroups {
	c := cgroups{root: "/sys/fs/cgroup", membership: "/proc/self/cgroup", runtimeDir: "/run", uid: os.Getuid()}
	if c.uid != 0 {
		c.runtimeDir = fmt.Sprint("/run/user/", c.uid)
	}
	return c
}

// A limit is one controller's setting, in each of its three spellings. Of the
// files only the first must exist: the others turn off swap, where there is any.
type limit struct {
	controller, flag string
	v1, v2           [][2]string
	properties       []string
}

func limitsOf(l fingerprint.Limits) (wanted []limit) {
	if n := fmt.Sprint(l.Memory); l.Memory > 0 {
		wanted = append(wanted, limit{"memory", "--memory",
			[][2]string{{"memory.limit_in_bytes", n}, {"memory.memsw.limit_in_bytes", n}, {"memory.swappiness", "0"}},
			[][2]string{{"memory.max", n}, {"memory.swap.max", "0"}},
			// Delegation makes a scope outlive an out-of-memory kill. OOMPolicy says so
			// outright, but systemd before 253 refuses it for a scope.
			[]string{"MemoryMax=" + n, "MemorySwapMax=0", "Delegate=yes"}})
	}
	if quota := fmt.Sprint(l.MilliCPUs * 100); l.MilliCPUs > 0 { // in µs of each 100 ms
		wanted = append(wanted, limit{"cpu", "--cpus",
			[][2]string{{"cpu.cfs_quota_us", quota}}, [][2]string{{"cpu.max", quota + " 100000"}},
			[]string{fmt.Sprintf("CPUQuota=%d%%", l.MilliCPUs/10)}})
	}
	if n := fmt.Sprint(l.Pids); l.Pids > 0 {
		files := [][2]string{{"pids.max", n}}
		wanted = append(wanted, limit{"pids", "--pids", files, files, []string{"TasksMax=" + n}})
	}
	return wanted
}

// A confinement is a way to enforce limits: cgroups of our own, or a systemd scope.
type confinement struct {
	inForce limits.InForce
	groups  []group
	scope   []string // the systemd-run command
	env     []string // for that command
}

type group struct {
	parent string
	files  [][2]string
	// entrance is the file that a process joins by. On cgroup v1 that is "tasks": a thread that moves
	// only itself does not wait for an RCU grace period, which can take as long as the rest of an onboarding.
	entrance string
}

// choose finds a way to enforce the limits, and changes nothing.
func (c cgroups) choose(asked fingerprint.Limits) (confinement, error) {
	wanted := limitsOf(asked)
	if len(wanted) == 0 {
		return confinement{}, nil
	}
	own, err := c.ownPaths()
	if err != nil {
		return confinement{}, runtime.Unsupported.Because(err)
	}

	// Where systemd manages cgroup v2, nobody else may write there, even with the rights to.
	if manager := c.systemdCgroup(); manager != "" {
		// systemd accepts, and ignores, a limit whose controller it does not have.
		if unmet, missing := missingController(filepath.Join(manager, "cgroup.controllers"), wanted); missing {
			return confinement{}, unenforceable(unmet)
		}
		if program, err := exec.LookPath("systemd-run"); err == nil {
			return c.systemdScope(program, wanted), nil
		}
	}

	var direct confinement
	unified := c.unifiedParent(own[""], wanted)
	for _, l := range wanted {
		path, isV1 := own[l.controller]
		parent := c.v1Parent(l.controller, path)
		switch {
		case isV1 && writable(parent):
			direct.groups = append(direct.groups, group{parent, l.v1, "tasks"})
		case !isV1 && unified != "":
			direct.groups = append(direct.groups, group{unified, l.v2, "cgroup.procs"})
		default:
			return confinement{}, unenforceable(l)
		}
	}
	return direct, nil
}

func unenforceable(l limit) error {
	without := fingerprint.DefaultLimit
	if l.controller == "cpu" {
		without = "none"
	}

	cause := fmt.Errorf("%s cannot be enforced: this user has no cgroup with the %s controller", l.flag, l.controller)
	const fix = "have systemd delegate that controller to the user's session"
	return runtime.Unsupported.Because(cause).WithFix(fix).OrWithoutLimit(l.flag, without).OrUseRuntime(otherRuntime)
}

// ownPaths maps each v1 controller to the caller's cgroup, and "" to the v2 one.
func (c cgroups) ownPaths() (map[string]string, error) {
	text, err := os.ReadFile(c.membership)
	own := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if parts := strings.SplitN(strings.TrimSpace(line), ":", 3); len(parts) == 3 {
			for controller := range strings.SplitSeq(parts[1], ",") {
				own[controller] = parts[2]
			}
		}
	}
	return own, err
}

func (c cgroups) v1Parent(controller, path string) string {
	parent := filepath.Join(c.root, controller, path)
	if _, err := os.Stat(parent); err != nil { // in a container only its own cgroup is mounted
		return filepath.Join(c.root, controller)
	}
	return parent
}

// unifiedParent looks upward, because a v2 cgroup that has processes, as the
// caller's has, cannot hand controllers down.
func (c cgroups) unifiedParent(path string, wanted []limit) string {
	for dir := filepath.Join(c.root, path); runtime.Within(dir, c.root); dir = filepath.Dir(dir) {
		_, missing := missingController(filepath.Join(dir, "cgroup.subtree_control"), wanted)
		if !missing && writable(dir) {
			return dir
		}
	}
	return ""
}

// missingController returns a limit whose controller is not listed in a file.
func missingController(file string, wanted []limit) (limit, bool) {
	text, _ := os.ReadFile(file)
	for _, l := range wanted {
		if !slices.Contains(strings.Fields(string(text)), l.controller) {
			return l, true
		}
	}
	return limit{}, false
}

func writable(dir string) bool {
	return unix.Access(dir, unix.W_OK) == nil && unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK) == nil
}

// systemdCgroup returns the v2 cgroup of the systemd that the caller can ask for a scope, if there is one.
func (c cgroups) systemdCgroup() string {
	manager := c.root
	if c.uid != 0 {
		manager = filepath.Join(c.root, fmt.Sprintf("user.slice/user-%d.slice/user@%[1]d.service", c.uid))
	}

	_, noSocket := os.Stat(filepath.Join(c.runtimeDir, "systemd", "private"))
	_, notV2 := os.Stat(filepath.Join(manager, "cgroup.controllers"))
	if noSocket != nil || notV2 != nil {
		return ""
	}
	return manager
}

func (c cgroups) systemdScope(program string, wanted []limit) confinement {
	how := confinement{scope: []string{program, "--scope", "--quiet", "--collect"}}
	if c.uid != 0 {
		how.scope, how.env = slices.Insert(how.scope, 1, "--user"), []string{"XDG_RUNTIME_DIR=" + c.runtimeDir}
	}

	for _, l := range wanted {
		for _, property := range l.properties {
			how.scope = append(how.scope, "--property="+property)
		}
	}
	return how
}

// cgroupLink begins the names of the links, in a process's folder, to its cgroups.
const cgroupLink = "cgroup-"

// errCgroupRefused says that the sandbox has not run, because it could not be given its cgroup.
var errCgroupRefused = errors.New("could not set a limit")

// start runs a command within the limits.
func (how confinement) start(ctx context.Context, process detach.Process, command detach.Command, id string) error {
	if err := how.confine(&command, process, id); err != nil {
		return runtime.StartFailed.Because(fmt.Errorf("%w: %w", errCgroupRefused, err))
	}
	if err := process.Start(command); err != nil || how.scope == nil {
		return err
	}
	return awaitScope(ctx, process)
}

// confine makes the cgroups, and changes the command so that it starts in them.
func (how confinement) confine(command *detach.Command, process detach.Process, id string) error {
	if how.scope != nil {
		command.Args, command.Env = slices.Concat(how.scope, []string{"--"}, command.Args), how.env
	}

	for _, g := range how.groups {
		dir := filepath.Join(g.parent, "berth-"+id)
		if err := g.make(dir, process); err != nil {
			return err
		}
		command.Cgroups = append(command.Cgroups, filepath.Join(dir, g.entrance))
	}
	command.Cgroups = slices.Compact(command.Cgroups) // under v2 the limits share one
	return nil
}

// awaitScope returns once systemd has moved the process, or has failed to. It polls,
// since systemd-run gives no sign before it becomes the sandbox.
func awaitScope(ctx context.Context, process detach.Process) error {
	own, ended := runtime.MemoryCgroup(os.Getpid()), process.Ended()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute) // systemd-run gives up before that
	defer cancel()

	for {
		if scope := runtime.MemoryCgroup(process.PID()); scope != "" && scope != own {
			return nil
		}
		select {
		case <-ended:
			return runtime.StartFailed.Because(fmt.Errorf("%w: %s", errCgroupRefused, process.Output()))
		case <-ctx.Done():
			return runtime.StartFailed.Because(fmt.Errorf("wait for a scope from systemd: %w", context.Cause(ctx)))
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func (g group) make(dir string, process detach.Process) error {
	// The link comes first, so that no cgroup exists that Stop would not find.
	link := filepath.Join(string(process), cgroupLink+fingerprint.Name(dir, 8))
	if err := os.Symlink(dir, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for i, file := range g.files {
		path := filepath.Join(dir, file[0])
		if _, err := os.Stat(path); i > 0 && err != nil {
			continue
		}
		if err := os.WriteFile(path, []byte(file[1]), 0o644); err != nil {
			return fmt.Errorf("%w (the value was %s)", err, strconv.Quote(file[1]))
		}
	}
	return nil
}

// releaseCgroups removes a stopped sandbox's cgroups.
func releaseCgroups(ctx context.Context, process detach.Process) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	dirs, err := cgroupsOf(process)
	for _, dir := range dirs {
		// bubblewrap's own process leaves a moment after the guest, and v1 has no event for that.
		for errors.Is(syscall.Rmdir(dir), syscall.EBUSY) {
			select {
			case <-ctx.Done():
				return fmt.Errorf("%s still has processes: %w", dir, context.Cause(ctx))
			case <-time.After(time.Millisecond):
			}
		}
	}
	return err
}

func cgroupsOf(process detach.Process) (dirs []string, err error) {
	names, err := journal.Names(string(process))
	for _, name := range names {
		if dir, err := os.Readlink(filepath.Join(string(process), name)); err == nil &&
			strings.HasPrefix(name, cgroupLink) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

// killedForMemory looks in a process's own cgroups, or else in its systemd scope.
func killedForMemory(process detach.Process) bool {
	dirs, _ := cgroupsOf(process)
	scope := runtime.MemoryCgroup(process.PID())
	if len(dirs) == 0 && scope != "" && scope != runtime.MemoryCgroup(os.Getpid()) {
		dirs = []string{scope}
	}
	return slices.ContainsFunc(dirs, runtime.KilledForMemory)
}
