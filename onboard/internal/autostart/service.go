// Package autostart keeps a state folder's sandboxes up: it has the user's service
// manager run Berth, and is the loop that Berth then runs.
package autostart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"berth/journal"
	"berth/journal/home"
	"berth/runtime"
	"berth/runtime/hosttool"
	"berth/runtime/link"
)

// A Service is the autostart service of one state folder.
type Service struct {
	Home   home.Home
	Self   string // the path of Berth's own program
	OS     string // as GOOS spells it
	Getenv func(string) string
}

// An Error is a failure, and what a person can do about it.
type Error struct {
	Cause error
	Fix   string
}

func (e *Error) Error() string { return "autostart: " + e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// A State says whether a Service is enabled and running.
type State struct {
	Enabled bool   `json:"enabled"`
	Running bool   `json:"running"`
	Manager string `json:"manager"`
	File    string `json:"file"`
	Logs    string `json:"logs"` // a command that shows them
	// Lingering is systemd's word for a user whose services run from boot, and after a logout.
	Lingering *bool    `json:"lingering,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// A manager is systemd or launchd.
type manager interface {
	// describe fills in what needs no command: Manager, File and Logs.
	describe() State
	definition() string
	// reach fails unless the user's manager answers.
	reach(ctx context.Context) error
	// load enables the service, and runs it anew.
	load(ctx context.Context) error
	unload(ctx context.Context) error
	// inspect fills in the rest of a service whose file is there.
	inspect(ctx context.Context, state *State)
}

func (s Service) manager() manager {
	if s.OS == "darwin" {
		return launchd{s}
	}
	return systemd{s}
}

// Available reports whether Enable has a manager to turn to.
func (s Service) Available(ctx context.Context) bool { return s.manager().reach(ctx) == nil }

// Enable has the service run now and from now on. Doing it again takes up a new program or PATH.
func (s Service) Enable(ctx context.Context) (State, error) {
	m := s.manager()
	if !filepath.IsAbs(m.describe().File) {
		return State{}, &Error{errors.New("the service cannot be installed, because HOME is not set"), "set HOME"}
	}
	if err := m.reach(ctx); err != nil {
		return State{}, err
	}
	if err := cmp.Or(s.Home.Make(), journal.MakeDir(s.Home.Autostart())); err != nil {
		return State{}, err
	}
	if err := journal.WriteFile(m.describe().File, []byte(m.definition())); err != nil {
		return State{}, &Error{err, "make that folder writable"}
	}
	if err := m.load(ctx); err != nil {
		return State{}, err
	}
	return s.State(ctx), nil
}

// Disable ends and removes the service. The sandboxes run on.
func (s Service) Disable(ctx context.Context) (State, error) {
	m := s.manager()
	file := m.describe().File
	if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
		return s.State(ctx), nil
	}
	// Remove the file last, so that the command can be run again if it is killed.
	if err := m.unload(ctx); err != nil {
		return State{}, err
	}
	if err := journal.Remove(file); err != nil {
		return State{}, &Error{err, "make that folder writable"}
	}
	return s.State(ctx), nil
}

// State reports the state of the service, and changes nothing.
func (s Service) State(ctx context.Context) State {
	m := s.manager()
	state := m.describe()
	if _, err := os.Stat(state.File); err == nil {
		m.inspect(ctx, &state)
	}
	if _, err := os.Stat(lockPath(s.Home)); err == nil && !state.Running { // someone may run it by hand
		lock, err := journal.TryLock(lockPath(s.Home))
		if state.Running = lock == nil && err == nil; lock != nil {
			lock.Unlock()
		}
	}
	if state.Enabled && !state.Running {
		state.Warnings = append(state.Warnings,
			"the service is not running: `"+state.Logs+"` says why, and `berth autostart enable` starts it")
	}
	return state
}

// program prefers the name on PATH, since a package manager's link outlives the version that it leads to.
func (s Service) program() string {
	named := s.lookPath(filepath.Base(s.Self))
	if real, err := filepath.EvalSymlinks(named); err == nil && real == s.Self {
		return named
	}
	return s.Self
}

// variables are all that the service needs: a manager's own PATH may lack bwrap, ssh or a model server.
func (s Service) variables() [][2]string {
	var dirs []string
	for _, dir := range filepath.SplitList(s.Getenv("PATH") + ":" + runtime.DefaultPath) {
		if filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return [][2]string{{"BERTH_HOME", s.Home.Dir()}, {"PATH", strings.Join(dirs, ":")}}
}

func (s Service) lookPath(name string) string {
	if programs := hosttool.OnPath(s.Getenv("PATH"), name); len(programs) > 0 {
		return programs[0]
	}
	return ""
}

const commandTimeout = time.Minute

// run returns what one of the manager's commands prints.
func (s Service) run(ctx context.Context, name string, args ...string) (string, error) {
	program := s.lookPath(name)
	if program == "" {
		return "", fmt.Errorf("there is no %s on PATH", name)
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	output, complaint := &link.Capture{Limit: 64 << 10}, &link.Capture{Limit: 2 << 10}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay, cmd.Env = output, complaint, time.Second, []string{"LC_ALL=C"}
	for _, variable := range []string{"PATH", "HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR",
		"DBUS_SESSION_BUS_ADDRESS"} {
		if value := s.Getenv(variable); value != "" {
			cmd.Env = append(cmd.Env, variable+"="+value)
		}
	}
	if err := cmd.Run(); ctx.Err() != nil {
		return "", fmt.Errorf("%s: %w", name, context.Cause(ctx))
	} else if err != nil {
		return "", fmt.Errorf("`%s %s` failed: %s", name, strings.Join(args, " "),
			cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
	}
	return strings.TrimSpace(output.String()), nil
}

// withFix attaches advice to an error. It returns nil if err is nil.
func withFix(err error, fix string) error {
	if err == nil {
		return nil
	}
	return &Error{err, fix}
}
