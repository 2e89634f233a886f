//go:build vm

package vm

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/doctor"
	"berth/onboard/report"
	"berth/onboard/testbed"
	"berth/runtime/limits"
)

const takeTooMuchMemory = "dd if=/dev/zero of=/dev/null bs=300M count=1"

// The steps share a Site, since each state folder costs an engine a new image.
func TestInALoginLimitsHold(t *testing.T) {
	t.Parallel()
	for _, on := range []string{testbed.OnBwrap, testbed.OnPodman} {
		t.Run(on, func(t *testing.T) {
			t.Parallel()
			shared := testbed.NewSite(t, testbed.OnBwrap)
			if on == testbed.OnPodman {
				useUsersPodman(shared)
			}
			step := func(name string, test func(*testbed.Site)) {
				t.Run(name, func(t *testing.T) {
					s := shared.With()
					s.T = t
					test(s)
				})
			}

			step("defaults", checkDefaultLimits)
			step("memory and processes", checkMemoryAndProcesses)
			step("processors", checkProcessors)
			step("verdicts", checkVerdicts)
			step("nothing is left", checkNoScopeIsLeft)
		})
	}
}

// cgroupOf returns the folder of demo's cgroup. It finds it by a process of the sandbox, and not by Berth's word.
func cgroupOf(s *testbed.Site) string {
	marker := strconv.Itoa(1_000_000 + s.JSON(0, "status", "demo").Gateway.PID)
	s.Sh("sleep " + marker + " >/dev/null 2>&1 &")
	pid := strings.Fields(run(s.T, "pgrep", "--full", "sleep "+marker))[0]

	path, isV2 := strings.CutPrefix(strings.TrimSpace(harness.ContentOf(s.T, "/proc/"+pid+"/cgroup")), "0::")
	require.True(s.T, isV2, path)
	require.Regexp(s.T, `^/user\.slice/.*/user@\d+\.service/.*\.scope$`, path, "it is in a scope of the user's systemd")
	return "/sys/fs/cgroup" + path
}

func checkDefaultLimits(s *testbed.Site) {
	var kibibytes int64
	_, err := fmt.Sscanf(harness.ContentOf(s.T, "/proc/meminfo"), "MemTotal: %d kB", &kibibytes)
	require.NoError(s.T, err)

	made := s.Onboard().Sandbox
	assert.Equal(s.T, &report.LimitsResult{Memory: kibibytes << 10 / 2, Pids: 4096}, made.Limits)
	assert.Equal(s.T, report.LimitMeansResult{Memory: limits.Cgroup, Pids: limits.Cgroup}, made.LimitsHeldBy)

	cgroup := cgroupOf(s)
	const pageSize = 4096
	for file, want := range map[string]int64{
		"memory.max": made.Limits.Memory / pageSize * pageSize, "memory.swap.max": 0, "pids.max": 4096,
	} {
		assert.Equal(s.T, fmt.Sprintln(want), harness.ContentOf(s.T, cgroup+"/"+file), file)
	}

	check := harness.CheckOf(s.T, harness.DoctorReport(s, 0), "cgroups")
	assert.Equal(s.T, doctor.CheckOK, check.Status, check.Detail)
	assert.Contains(s.T, check.Detail, "--memory, --cpus and --pids can be enforced")
	assert.NotContains(s.T, check.Detail, "no cgroup")
}

func checkMemoryAndProcesses(s *testbed.Site) {
	id := s.Resume(0, "--recreate-sandbox", "--memory", "128m", "--pids", "64").Sandbox.ID
	s.Sh("touch /tmp/before")

	s.Run(137, "exec", "demo", "--", "sh", "-c", takeTooMuchMemory)
	cgroup := cgroupOf(s)
	assert.Regexp(s.T, `\noom_kill [1-9]`, harness.ContentOf(s.T, cgroup+"/memory.events"))

	counted := strings.Fields(s.Sh(`sh -c 'for i in $(seq 200); do sleep 3600 >/dev/null & echo $i; done' 2>/dev/null
		trap "" TERM; kill -TERM -1`))
	assert.InDelta(s.T, 48, len(counted), 16, "Berth's own threads count too")
	assert.NotEqual(s.T, "max 0\n", harness.ContentOf(s.T, cgroup+"/pids.events"))

	assert.Equal(s.T, id, harness.RequireConverged(s))
	assert.Equal(s.T, "before\n", s.Sh("ls /tmp | grep before"), "the sandbox has not restarted")
}

func checkProcessors(s *testbed.Site) {
	s.Resume(0, "--recreate-sandbox", "--memory", "default", "--pids", "default", "--cpus", "0.25")

	// The loop ends after a second of its own time. Load can only lengthen the wait, so the kernel's count is read too.
	var began, ended float64
	_, err := fmt.Sscan(s.Sh(`read began _ </proc/uptime
		while read _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ </proc/$$/stat; [ $((user + system)) -lt 100 ]; do :; done
		read ended _ </proc/uptime; echo $began $ended`), &began, &ended)
	require.NoError(s.T, err)
	assert.Greater(s.T, ended-began, 3.0)

	cgroup := cgroupOf(s)
	assert.Equal(s.T, "25000 100000\n", harness.ContentOf(s.T, cgroup+"/cpu.max"))
	assert.Regexp(s.T, `\nnr_throttled [1-9]`, harness.ContentOf(s.T, cgroup+"/cpu.stat"))
}

func checkVerdicts(s *testbed.Site) {
	for _, c := range []struct {
		script  string
		status  int
		verdict string
	}{
		{takeTooMuchMemory, 137, "out_of_memory"},
		{takeTooMuchMemory + "; exit 1", 137, "out_of_memory"},
		{"kill -KILL $$", 137, "failed"},
		{"dd if=/dev/zero of=/dev/null bs=16M count=1", 0, "passed"},
	} {
		assert.EqualValues(s.T, c.verdict, harness.RunJSON(s, c.status, c.script, "--memory", "128m").Verdict, c.script)
	}
}

func checkNoScopeIsLeft(s *testbed.Site) {
	cgroup := cgroupOf(s)
	s.Run(0, "destroy", "demo", "--yes")
	harness.RequireNothingLeft(s)

	unit := cgroup[strings.LastIndex(cgroup, "/")+1:]
	testbed.Eventually(s.T, "systemd forgets "+unit, func() bool {
		return !strings.Contains(run(s.T, "systemctl", "--user", "list-units", "--all", "--full", "--type=scope"), unit)
	})
}
