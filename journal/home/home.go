// Package home owns every path in the state folder, and the secret store.
package home

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"berth/journal"
)

// A Home is a state folder. Making the value touches no file.
type Home struct{ dir string }

// Locate returns the folder that BERTH_HOME names, or "berth" in the XDG state folder.
func Locate(getenv func(string) string) (Home, error) {
	dir, user := getenv("BERTH_HOME"), getenv("HOME")
	state := getenv("XDG_STATE_HOME")
	switch {
	case strings.HasPrefix(dir+"/", "~/") && user != "":
		dir = filepath.Join(user, dir[1:])
	case dir != "":
	case filepath.IsAbs(state):
		dir = filepath.Join(state, "berth")
	case user != "":
		dir = filepath.Join(user, ".local", "state", "berth")
	default:
		return Home{}, errors.New("cannot find a folder for Berth's state: set HOME or BERTH_HOME")
	}
	dir, err := filepath.Abs(dir)
	return At(dir), err
}

// Default returns the folder that Locate gives when BERTH_HOME is not set.
func Default(getenv func(string) string) (Home, error) {
	return Locate(func(name string) string {
		if name == "BERTH_HOME" {
			return ""
		}
		return getenv(name)
	})
}

// At returns the home at an absolute path.
func At(dir string) Home { return Home{resolve(dir)} }

// resolve follows the links in as much of path as exists, so that a home has
// one spelling before and after it is made.
func resolve(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// Make makes the folder if it is missing, and closes it to other users.
func (h Home) Make() error {
	if err := journal.MakeDir(h.dir); err != nil {
		return err
	}
	// A sticky folder is shared on purpose, and all that Berth puts in it is private anyway.
	if info, err := os.Stat(h.dir); err == nil && info.Mode().Perm() != 0o700 && info.Mode()&fs.ModeSticky == 0 {
		if err := os.Chmod(h.dir, 0o700); err != nil {
			return &journal.WriteError{Path: h.dir, Err: err}
		}
	}
	return nil
}

// Dir is the folder's absolute path, with no links in it.
func (h Home) Dir() string { return h.dir }

// Rows is the folder of the registry.
func (h Home) Rows() string { return filepath.Join(h.dir, "registry") }

// Sessions is the folder of the journals.
func (h Home) Sessions() string { return filepath.Join(h.dir, "sessions") }

// Damaged is the folder where unreadable state is set aside.
func (h Home) Damaged() string { return filepath.Join(h.dir, "damaged") }

// RegistryLock guards the writing of rows. No name begins with a dot.
func (h Home) RegistryLock() string { return filepath.Join(h.dir, "locks", ".registry") }

// NameLock guards every change to one sandbox.
func (h Home) NameLock(name string) string { return filepath.Join(h.dir, "locks", name) }

// Files holds a name's workspace and home folder, where they are on this machine.
func (h Home) Files(name string) string { return filepath.Join(h.dir, "files", name) }

// Cache holds what can be worked out again for a name.
func (h Home) Cache(name string) string { return filepath.Join(h.dir, "cache", name) }

// Chat holds a name's inboxes and pairings.
func (h Home) Chat(name string) string { return filepath.Join(h.dir, "chat", name) }

// Policy holds a name's egress grants and denials.
func (h Home) Policy(name string) string { return filepath.Join(h.dir, "policy", name) }

// Usage holds the ledger of what a name's model requests have used.
func (h Home) Usage(name string) string { return filepath.Join(h.dir, "usage", name) }

// Snapshots is a name's content-addressed store.
func (h Home) Snapshots(name string) string { return filepath.Join(h.dir, "snapshots", name) }

// CheckpointLock is held by a checkpoint or a watcher while it holds the name's lock. It is taken before that one.
func (h Home) CheckpointLock(name string) string {
	return filepath.Join(h.dir, "locks", ".checkpoint-"+name)
}

// SnapshotsLock guards that store. It is taken after the name's own lock.
func (h Home) SnapshotsLock(name string) string {
	return filepath.Join(h.dir, "locks", ".snapshots-"+name)
}

// Repo holds what the host knows of a name's clone.
func (h Home) Repo(name string) string { return filepath.Join(h.dir, "repos", name) }

// Scratch holds the stores that last only as long as one command.
func (h Home) Scratch() string { return filepath.Join(h.dir, "scratch") }

// Tools holds the installed agents that bubblewrap's sandboxes share.
func (h Home) Tools() string { return filepath.Join(h.dir, "tools") }

// ToolPacks holds the installed agents of sandboxes on clusters.
func (h Home) ToolPacks() string { return filepath.Join(h.dir, "toolpacks") }

// ImageLock guards the pulling or building of one image, and the adding of the guest to it.
func (h Home) ImageLock(key string) string { return filepath.Join(h.dir, "locks", ".image-"+key) }

// ToolsLock guards the filling of one installed agent, on any runtime.
func (h Home) ToolsLock(key string) string { return filepath.Join(h.dir, "locks", ".tools-"+key) }

// Throwaways holds a folder for each of bubblewrap's sandboxes that has no name.
func (h Home) Throwaways() string { return filepath.Join(h.dir, "throwaway") }

// Autostart holds what the autostart service keeps.
func (h Home) Autostart() string { return filepath.Join(h.dir, "autostart") }

// Run holds what is known of a name's processes.
func (h Home) Run(name string) string { return filepath.Join(h.dir, "run", name) }

// Log is a name's gateway log. Its rotated predecessors lie beside it.
func (h Home) Log(name string) string { return filepath.Join(h.dir, "logs", name, "gateway.log") }

// Mounts holds what the guard of a name's mounts has recorded, and the files that it binds over them.
func (h Home) Mounts(name string) string { return filepath.Join(h.Run(name), "mounts") }

// SSH is the folder through which commands and gateways share their ssh to an engine.
func (h Home) SSH() string { return filepath.Join(h.dir, "ssh") }

// A Role is a kind of detached process.
type Role string

// The detached processes of a name.
const (
	Sandbox Role = "sandbox"
	Gateway Role = "gateway"
	Watcher Role = "watcher"
	Server  Role = "server"
)

// Processes holds a folder, named by its id, for each of a name's processes in one role.
func (h Home) Processes(name string, role Role) string {
	return filepath.Join(h.Run(name), string(role))
}

// Process is the folder of one detached process.
func (h Home) Process(name string, role Role, id string) string {
	return filepath.Join(h.Processes(name, role), id)
}

// NewID returns a random id, safe in a file name or a container's name.
func NewID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}
