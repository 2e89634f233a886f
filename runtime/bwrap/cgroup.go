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
)

// cgroups is where this machine keeps them.
type cgroups struct {
	root       string // the mount point
	membership string // the file that lists the caller's own
	runtimeDir string // where the user's systemd listens
	uid        int
}

func hostCgroups() cgroups {
	return cgroups{"/sys/fs/cgroup", "/proc/self/cgroup", fmt.Sprint("/run/user/", os.Getuid()), os.Getuid()}
}

// A limit is one controller's setting, in each of its three spellings. Of the
// files only the first must exist: the others turn off swap, where there is any.
type limit struct {
	controller, flag string
	v1, v2           [][2]string
	properties       []string
}

func limitsOf(l fingerprint.Limits) (limits []limit) {
	if n := fmt.Sprint(l.Memory); l.Memory > 0 {
		limits = append(limits, limit{"memory", "--memory",
			[][2]string{{"memory.limit_in_bytes", n}, {"memory.memsw.limit_in_bytes", n}, {"memory.swappiness", "0"}},
			[][2]string{{"memory.max", n}, {"memory.swap.max", "0"}},
			// Delegation makes a scope outlive an out-of-memory kill. OOMPolicy says so
			// outright, but systemd before 253 refuses it for a scope.
			[]string{"MemoryMax=" + n, "MemorySwapMax=0", "Delegate=yes"}})
	}
	if quota := fmt.Sprint(l.MilliCPUs * 100); l.MilliCPUs > 0 { // in µs of each 100 ms
		limits = append(limits, limit{"cpu", "--cpus",
			[][2]string{{"cpu.cfs_quota_us", quota}}, [][2]string{{"cpu.max", quota + " 100000"}},
			[]string{fmt.Sprintf("CPUQuota=%d%%", l.MilliCPUs/10)}})
	}
	if n := fmt.Sprint(l.Pids); l.Pids > 0 {
		files := [][2]string{{"pids.max", n}}
		limits = append(limits, limit{"pids", "--pids", files, files, []string{"TasksMax=" + n}})
	}
	return limits
}

// A confinement is a way to enforce limits: cgroups of our own, or a systemd scope.
type confinement struct {
	groups []group
	scope  []string
}

type group struct {
	parent string
	files  [][2]string
}

// choose finds a way to enforce the limits, and changes nothing.
func (c cgroups) choose(asked fingerprint.Limits) (confinement, error) {
	var direct confinement
	limits := limitsOf(asked)
	if len(limits) == 0 {
		return direct, nil
	}
	own, err := c.own()
	if err != nil {
		return direct, runtime.Unsupported.Because(err)
	}
	unified := c.unifiedParent(own[""], limits)
	for _, l := range limits {
		path, isV1 := own[l.controller]
		switch parent := c.v1Parent(l.controller, path); {
		case isV1 && writable(parent):
			direct.groups = append(direct.groups, group{parent, l.v1})
		case !isV1 && unified != "":
			direct.groups = append(direct.groups, group{unified, l.v2})
		default:
			return c.systemdScope(limits, l)
		}
	}
	return direct, nil
}

// own maps each v1 controller to the caller's cgroup, and "" to the v2 one.
func (c cgroups) own() (map[string]string, error) {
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
func (c cgroups) unifiedParent(path string, limits []limit) string {
	for dir := filepath.Join(c.root, path); runtime.Within(dir, c.root); dir = filepath.Dir(dir) {
		if _, missing := lacks(filepath.Join(dir, "cgroup.subtree_control"), limits); !missing && writable(dir) {
			return dir
		}
	}
	return ""
}

// lacks returns a limit whose controller is not listed in a file.
func lacks(file string, limits []limit) (limit, bool) {
	text, _ := os.ReadFile(file)
	for _, l := range limits {
		if !slices.Contains(strings.Fields(string(text)), l.controller) {
			return l, true
		}
	}
	return limit{}, false
}

func writable(dir string) bool {
	return unix.Access(dir, unix.W_OK) == nil && unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK) == nil
}

// systemdScope checks the delegation itself: systemd accepts, and ignores, a
// limit whose controller it does not have.
func (c cgroups) systemdScope(limits []limit, unmet limit) (confinement, error) {
	program, err := exec.LookPath("systemd-run")
	if _, statErr := os.Stat(filepath.Join(c.runtimeDir, "systemd", "private")); err == nil && statErr == nil {
		var missing bool
		manager := filepath.Join(c.root, fmt.Sprintf("user.slice/user-%d.slice/user@%[1]d.service", c.uid))
		if unmet, missing = lacks(filepath.Join(manager, "cgroup.controllers"), limits); !missing {
			scope := []string{program, "--user", "--scope", "--quiet", "--collect"}
			for _, l := range limits {
				for _, property := range l.properties {
					scope = append(scope, "--property="+property)
				}
			}
			return confinement{scope: scope}, nil
		}
	}
	return confinement{}, runtime.Unsupported.Because(
		fmt.Errorf("%s cannot be enforced: this user has no cgroup with the %s controller", unmet.flag, unmet.controller)).
		WithFix(fmt.Sprintf("leave it out with `%s none`, use --runtime docker, or have systemd delegate that controller to the user's session", unmet.flag))
}

// cgroupLink begins the names of the links, in a process's folder, to its cgroups.
const cgroupLink = "cgroup-"

// confine makes command start within the sandbox's limits.
func (c cgroups) confine(command *detach.Command, process detach.Process, spec runtime.Spec) error {
	how, err := c.choose(spec.Limits)
	if how.scope != nil {
		command.Args = slices.Concat(how.scope, []string{"--"}, command.Args)
		command.Env = []string{"XDG_RUNTIME_DIR=" + c.runtimeDir}
	}
	for _, g := range how.groups {
		dir := filepath.Join(g.parent, "berth-"+spec.ID)
		if err := g.make(dir, process); err != nil {
			return runtime.StartFailed.Because(fmt.Errorf("set a limit: %w", err))
		}
		command.Cgroups = append(command.Cgroups, filepath.Join(dir, "cgroup.procs"))
	}
	command.Cgroups = slices.Compact(command.Cgroups) // under v2 the limits share one
	return err
}

func (g group) make(dir string, process detach.Process) error {
	// The link comes first, so that no cgroup exists that Stop would not find.
	link := filepath.Join(string(process), cgroupLink+strings.TrimPrefix(fingerprint.Sum([]byte(dir)), "sha256:")[:8])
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
		if dir, err := os.Readlink(filepath.Join(string(process), name)); err == nil && strings.HasPrefix(name, cgroupLink) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

// killedForMemory looks in a process's own cgroups, or else in its systemd scope.
func killedForMemory(process detach.Process) bool {
	dirs, _ := cgroupsOf(process)
	if scope := runtime.MemoryCgroup(process.PID()); len(dirs) == 0 && scope != "" && scope != runtime.MemoryCgroup(os.Getpid()) {
		dirs = []string{scope}
	}
	return slices.ContainsFunc(dirs, runtime.KilledForMemory)
}
