//go:build vm

package vm

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/keepalive"
	"berth/onboard/report"
	"berth/onboard/testbed"
	"berth/runtime/limits"
)

// servingPorts has the sandboxes that autostart is to bring back. Each serves its own name on its port of the host.
var servingPorts = map[string]string{testbed.OnBwrap: "8011", testbed.OnPodman: "8012"}

// autostartSite has the user's real home and systemd.
func autostartSite(t *testing.T) *testbed.Site {
	return lastingSite(t, userHome).With("XDG_RUNTIME_DIR=" + runtimeDir())
}

func autostart(s *testbed.Site, verb string) (state keepalive.State) {
	require.NoError(s.T, json.Unmarshal([]byte(s.Run(0, "autostart", verb, "--json").Stdout), &state))
	return state
}

func TestBeforeTheRebootAutostartIsEnabled(t *testing.T) {
	s := autostartSite(t)
	for name, port := range servingPorts {
		on := s.With()
		if name == testbed.OnPodman {
			useUsersPodman(on)
		}
		on.Run(0, slices.Concat([]string{"onboard", name, "--provider", "echo", "--publish", port + ":3000",
			"--service", "busybox httpd -f -p 127.0.0.1:3000"}, on.SandboxFlags())...)
		on.Run(0, "exec", name, "--", "sh", "-c", "printf "+name+" >index.html; sync")
	}
	s.Run(0, "onboard", "resting", "--provider", "echo", "--runtime", "bwrap")
	s.Run(0, "stop", "resting")

	enabled := autostart(s, "enable")
	require.True(t, enabled.Enabled && enabled.Running, "%+v", enabled)
	require.Contains(t, strings.Join(enabled.Warnings, "\n"), "`loginctl enable-linger`")
}

// Root runs this one, after an orderly reboot and again after a power cut.
func TestWithNoLoginSandboxesComeBack(t *testing.T) {
	for name, port := range servingPorts {
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:"+port, nil)
			require.NoError(c, err)
			answer, err := http.DefaultClient.Do(request)
			require.NoError(c, err)
			defer answer.Body.Close()
			served, _ := io.ReadAll(answer.Body)
			assert.Equal(c, name, string(served))
		}, timeout, time.Second, name)
	}

	assert.Equal(t, "lingering\n", run(t, "loginctl", "show-user", "dev", "--property=State", "--value"))
	if t.Failed() {
		t.Log(run(t, "journalctl", "--boot", "--identifier=berth"))
	}
}

func TestAfterTheRebootAutostartHasKeptLimitsAndStops(t *testing.T) {
	s := autostartSite(t)
	state := autostart(s, "status")
	assert.True(t, state.Enabled && state.Running, "%+v", state)
	assert.Empty(t, state.Warnings)
	assert.Equal(t, report.StatusStopped, s.JSON(0, "status", "resting").Status)

	assert.False(t, autostart(s, "disable").Running)
	for name := range servingPorts {
		status := s.JSON(0, "status", name)
		assert.Equal(t, report.StatusReady, status.Status, "%s outlives the service: %+v", name, status.Error)
		assert.Equal(t, report.LimitMeansResult{Memory: limits.Cgroup, Pids: limits.Cgroup}, status.Sandbox.LimitsHeldBy)
	}

	s.Run(0, "destroy", "--all", "--yes")
	require.NoError(t, os.RemoveAll(s.Home.Autostart())) // It has the service's locks, which are never unlinked.
	useUsersPodman(s)
	harness.RequireNothingLeft(s)
}
