//go:build vm

package vm

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/docker/docker/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/report"
	"berth/onboard/testbed"
)

// useEngine moves a Site to the Podman at a socket, and waits until that answers.
func useEngine(s *testbed.Site, socket string) {
	host := "unix://" + socket
	api, err := client.NewClientWithOpts(client.WithHost(host), client.WithAPIVersionNegotiation())
	require.NoError(s.T, err)
	s.Runtime, s.Engine, s.Env["DOCKER_HOST"] = testbed.OnPodman, &testbed.Engine{Client: api, Host: host}, host

	require.Eventually(s.T, func() bool {
		_, err := api.Ping(s.T.Context())
		return err == nil
	}, timeout, time.Second, "Podman answers")
}

var usersPodmanSetUp sync.Once

// useUsersPodman moves a Site to rootless Podman, set up as its manual says and with Debian's settings.
func useUsersPodman(s *testbed.Site) {
	socket := runtimeDir() + "/podman/podman.sock"
	usersPodmanSetUp.Do(func() {
		run(s.T, "systemctl", "--user", "enable", "--now", "podman.socket")
		useEngine(s, socket)
		if _, err := s.Engine.ImageInspect(s.T.Context(), testbed.Image); err != nil {
			require.NoError(s.T, s.Engine.Import(testbed.Image, busyBoxLayer(s.T)))
		}
	})
	useEngine(s, socket)
}

func busyBoxLayer(t testing.TB) []byte {
	layer, err := testbed.BusyBoxLayer(testbed.NeedProgram(t, "busybox"))
	require.NoError(t, err)
	return layer
}

// It runs alone. Under emulation, Podman answers nobody for half a minute while it makes another test's image.
func TestInALoginASandboxLivesOnRootlessPodman(t *testing.T) {
	s := testbed.NewSite(t, testbed.OnBwrap)
	useUsersPodman(s)
	mounted := filepath.Dir(s.Write("project/given", "from the host\n"))

	first := s.Onboard("--mount", mounted+":/data:rw").Sandbox.ID
	assert.Equal(t, "model heard hi\n", s.Run(0, "ask", "demo", "hi").Stdout)
	assert.Equal(t, "0\n0\nfrom the host\n", s.Sh("id -u; stat -c %u /data/given; cat /data/given; echo inside >/data/made"))
	made, err := os.Stat(mounted + "/made")
	require.NoError(t, err)
	owner := made.Sys().(*syscall.Stat_t)
	assert.Equal(t, [2]int{os.Getuid(), os.Getgid()}, [2]int{int(owner.Uid), int(owner.Gid)}, "the file is the user's")

	s.Sh(harness.WriteFilesScript)
	harness.TakeSnapshot(s, "create", "demo", "whole")
	s.Sh("rm -r d ~/.profile")
	harness.TakeSnapshot(s, "restore", "demo", "whole", "--yes")
	assert.Equal(t, harness.ListedFiles, s.Sh(harness.ListFilesScript))

	recreated := s.Resume(0, "--recreate-sandbox", "--setup", "echo built >/etc/built")
	assert.Equal(t, report.Recreate, harness.ActionOf(recreated, "sandbox"))
	assert.NotEqual(t, first, harness.RequireConverged(s))
	assert.Equal(t, harness.ListedFiles+"built\n", s.Sh(harness.ListFilesScript+"; cat /etc/built"))

	s.Run(0, "destroy", "demo", "--yes")
	harness.RequireNothingLeft(s)
	assert.Equal(t, "inside\n", harness.ContentOf(t, mounted+"/made"))
}
