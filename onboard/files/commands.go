package files

import (
	"context"
	"maps"
	"slices"

	"berth/fingerprint"
	"berth/onboard/gateway/environment"
	"berth/onboard/state"
	"berth/onboard/throwaway"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
)

// Commands is a link on which commands run on a sandbox's workspace and home folder, as the sandbox's user and with
// its variables and git setup. They run in a throwaway, which has no network, secret or mount. So the sandbox may be
// stopped, and stays stopped, or it may have lost its gateway or used up its processes.
type Commands struct {
	*link.Client
	files Access
}

// OpenCommands starts the throwaway. The caller holds the name's lock until Close.
func OpenCommands(ctx context.Context, store state.Store, row registry.Row) (*Commands, error) {
	if err := FinishRestore(ctx, store, row); err != nil {
		return nil, err
	}
	files, err := findFiles(ctx, store, row)
	if err != nil {
		return nil, err
	}

	// The agent decides what git runs, so its limits hold. Its number of processes may be too few for git's threads.
	inputs := row.Sandbox.Receipt.Inputs
	box, err := throwaway.Open(ctx, files.driver, runtime.Spec{
		Image: files.image, FilesOf: row.Name, RunCommands: true, RuntimeClass: inputs.RuntimeClass,
		Limits: fingerprint.Limits{Memory: inputs.Limits.Memory, MilliCPUs: inputs.Limits.MilliCPUs},
	})
	if err != nil {
		return nil, err
	}
	files.closers = append(files.closers, func() { _, _ = box.End(ctx) }) // the next sweep removes what is left

	setup := environment.OfflineGit(row.Settings)
	for _, name := range slices.Sorted(maps.Keys(inputs.Env)) {
		setup.Env = append(setup.Env, name+"="+inputs.Env[name])
	}
	if err := box.Setup(ctx, setup); err != nil {
		files.Close()
		return nil, err
	}
	return &Commands{Client: box.Client, files: files}, nil
}

// Hold keeps the sandbox's own processes still until Close, so that commands see the files of one instant.
func (c *Commands) Hold(ctx context.Context) error { return c.files.hold(ctx) }

// StopSandbox ends the sandbox. Processes that are held die where they stand, so that none writes again.
func (c *Commands) StopSandbox(ctx context.Context) error { return c.files.fence(ctx) }

// Close lets the sandbox's processes go on, and returns once every command has ended.
func (c *Commands) Close() { c.files.Close() }
