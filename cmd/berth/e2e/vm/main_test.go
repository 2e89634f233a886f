//go:build vm

// Package vm runs inside the QEMU guest of `make vm-test`, which has systemd and cgroup v2, in the login of an ordinary
// user. testdata/vm/test.sh picks the tests for each boot by the beginnings of their names.
package vm

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"berth/journal/home"
	"berth/onboard/testbed"
)

// userHome is that of the guest's ordinary user, dev.
const userHome = "/home/dev"

// timeout allows for software emulation on a busy machine.
const timeout = 10 * time.Minute

func TestMain(m *testing.M) { testbed.Main(m) }

// serve starts a server for all tests, at an address that is the same after a reboot.
func serve(address string, handler http.Handler) (*httptest.Server, error) {
	listener, err := net.Listen("tcp", address) //nolint:noctx // it serves every test
	if err != nil {
		return nil, err
	}

	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	return server, nil
}

var lastingModel = sync.OnceValues(func() (model *testbed.Model, err error) {
	model = new(testbed.Model)
	model.SetKey(testbed.Key)
	model.Server, err = serve("127.0.0.1:8001", model)
	return model, err
})

// lastingSite returns the Site in a folder, on bubblewrap. It outlives the test, and can be opened again after a reboot.
func lastingSite(t *testing.T, dir string) *testbed.Site {
	model, err := lastingModel()
	require.NoError(t, err)

	state := filepath.Join(dir, "state")
	return &testbed.Site{
		T: t, Binary: testbed.Binary(t), Dir: dir, Home: home.At(state), Model: model, Runtime: testbed.OnBwrap,
		Env: map[string]string{
			"PATH": testbed.Path, "HOME": dir, "BERTH_HOME": state, "MODEL_KEY": testbed.Key,
			"DOCKER_HOST": "unix://" + dir + "/no-engine",
		},
	}
}

// run runs one of the guest's own programs, which has to succeed, and returns its output.
func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	require.NoError(t, err, "%s %q: %s", program, args, output)
	return string(output)
}

func runtimeDir() string { return os.Getenv("XDG_RUNTIME_DIR") }
