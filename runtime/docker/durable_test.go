package docker

import (
	"errors"
	"testing"

	"github.com/docker/docker/api/types/system"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/runtime"
)

// The words are Podman 4.3's, after a real power cut.
func TestAContainerThatPodmanCannotReadIsNamedInTheFix(t *testing.T) {
	d := &driver{engine: runtime.Engine{Host: "unix:///engine"}}
	for said, fix := range map[string]string{
		`getting graph driver info "917bad8cf5c898b62e1b": readlink /overlay: invalid argument`: "`podman rm --force 917bad8cf5c8`",
		"the daemon is shutting down": "start the engine at unix:///engine",
	} {
		failure, ok := errors.AsType[*runtime.Error](d.unlistable(errors.New(said)))
		require.True(t, ok)
		assert.Equal(t, runtime.Unreachable, failure.Fault)
		assert.Contains(t, failure.Fix, fix)
	}
}

func TestAStoreThatIsNotOnThisMachineIsNotSynced(t *testing.T) {
	d := &driver{engine: runtime.Engine{Host: "unix:///engine"}}
	assert.NoError(t, d.syncStore(traits{&system.Info{DockerRootDir: t.TempDir() + "/in-a-virtual-machine"}}))
}
