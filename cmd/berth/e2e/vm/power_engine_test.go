//go:build vm

package vm

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"

	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/testbed"
)

const (
	registryAddress = "127.0.0.1:8002"
	pulledImage     = registryAddress + "/private:latest"
)

var registryStarted sync.Once

// ownPodmanDir has the settings and the socket of a Site's own Podman. It is in memory.
func ownPodmanDir(s *testbed.Site) string {
	return filepath.Join(runtimeDir(), "engine-"+filepath.Base(s.Dir))
}

// ownPodman returns a command of that Podman, not yet started.
func ownPodman(s *testbed.Site, args ...string) *exec.Cmd {
	dir := ownPodmanDir(s)
	store := []string{"--root", s.Dir + "/engine", "--runroot", dir + "/run", "--tmpdir", dir + "/tmp",
		"--storage-driver", "overlay"}
	cmd := exec.Command("podman", append(store, args...)...) //nolint:noctx // the service outlives the test
	cmd.Env = append(os.Environ(),
		"CONTAINERS_CONF="+dir+"/containers.conf", "CONTAINERS_REGISTRIES_CONF="+dir+"/registries.conf")
	return cmd
}

// startOwnPodman moves a Site to a rootless Podman that keeps its images, containers and volumes on the Site's disk.
// It has no image yet. The service is left to the power cut.
func startOwnPodman(s *testbed.Site) {
	registryStarted.Do(func() {
		_, err := serve(registryAddress, testbed.ImageServer(s.T, busyBoxLayer(s.T), "vm"))
		require.NoError(s.T, err)
	})

	dir := ownPodmanDir(s)
	require.NoError(s.T, os.Mkdir(dir, 0o700))
	for name, text := range map[string]string{
		"registries.conf": fmt.Sprintf("[[registry]]\nlocation = %q\ninsecure = true\n", registryAddress),
		// A user's engines would share their locks in memory.
		"containers.conf": "[engine]\nlock_type = \"file\"\n",
	} {
		require.NoError(s.T, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}

	service := ownPodman(s, "system", "service", "--time=0", "unix://"+dir+"/sock")
	service.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(s.T, service.Start())
	useEngine(s, dir+"/sock")
}

func prepareImagePull(s *testbed.Site) []string {
	login := base64.StdEncoding.EncodeToString([]byte(testbed.RegistryUser + ":" + testbed.RegistryPassword))
	s.Write(".docker/config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, registryAddress, login))
	return s.Line("--image", pulledImage)
}

func checkImagePull(s *testbed.Site, succeeded bool) {
	// A cut between the making of a container and its sync leaves one that Podman cannot read. The remedy has to work.
	if !succeeded {
		said := s.Try(s.Line("--image", pulledImage, "--resume")...).Stderr
		if found := regexp.MustCompile("`podman rm --force (\\w+)`").FindStringSubmatch(said); found != nil {
			s.T.Log("following the remedy", found[0])
			output, err := ownPodman(s, "rm", "--force", found[1]).CombinedOutput()
			require.NoError(s.T, err, "%s", output)
		} else {
			harness.RequireConverged(s)
		}
	}

	finishOnboarding(s, succeeded, "--image", pulledImage)
	require.Equal(s.T, "whole\n", s.Sh("echo whole"))
}
