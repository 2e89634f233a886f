package bench

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"berth/onboard/testbed"
)

// BenchmarkIdle counts every process that a sandbox keeps: the gateway, the guest,
// and bubblewrap if that is the runtime. It leaves out the engine's own.
func BenchmarkIdle(b *testing.B) {
	const settle, watch = 25 * time.Second, 20 * time.Second
	onBoth(b, func(b *testing.B, s *testbed.Site) {
		s.Onboard()
		time.Sleep(settle)
		pids := processesOf(b, s)
		resident := func(work string) {
			megabytes := func(field string) float64 { return sum(b, pids, "smaps_rollup", field) * 1024 / 1e6 }
			note(work+s.Runtime, fmt.Sprintf("resident, added up over %d processes", len(pids)), megabytes("Rss"), "MB", atMost(40))
			note(work+s.Runtime, "the same, with a shared page counted once", megabytes("Pss"), "MB", noGoal)
			note(work+s.Runtime, "what no other sandbox can share", megabytes("Anonymous"), "MB", noGoal)
		}
		resident("Idle memory, ")
		switches := func() float64 {
			return sum(b, pids, "task/*/status", "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
		}
		before := switches()
		time.Sleep(watch)
		note("Idle wake-ups, "+s.Runtime, fmt.Sprint("all threads, over ", watch), (switches()-before)/watch.Seconds(), "a second", atMost(1))

		inside, direct := clients(s)
		turnAbout(3, inside(upload), inside(download))
		time.Sleep(settle)
		resident("Idle memory after heavy use, ")
		first, plain := inside(oneRequest)(), direct(oneRequest)()
		note("Gateway, the first request after that, "+s.Runtime, fmt.Sprintf("once: %.2f ms; direct %.2f ms", millis(first), millis(plain)), millis(first-plain), "ms more", noGoal)
	})
}

func processesOf(b *testing.B, s *testbed.Site) []int {
	pids := slices.Collect(maps.Keys(s.Processes()))
	for _, c := range s.Containers() {
		top, err := s.Engine.ContainerTop(b.Context(), c.ID, []string{"-eo", "pid"})
		require.NoError(b, err)
		for _, fields := range top.Processes {
			pid, err := strconv.Atoi(fields[0])
			require.NoError(b, err)
			pids = append(pids, pid)
		}
	}
	require.Len(b, pids, map[string]int{testbed.OnBwrap: 3, testbed.OnDocker: 2}[s.Runtime])
	return pids
}

// sum adds up some fields of the processes' files in /proc.
func sum(b *testing.B, pids []int, files string, fields ...string) (total float64) {
	for _, pid := range pids {
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/%s", pid, files))
		require.NotEmpty(b, paths, "process %d has ended", pid)
		for _, path := range paths {
			text, _ := os.ReadFile(path) // a thread may have ended
			for line := range strings.Lines(string(text)) {
				if name, value, _ := strings.Cut(line, ":"); slices.Contains(fields, name) {
					number, err := strconv.ParseFloat(strings.Fields(value)[0], 64)
					require.NoError(b, err)
					total += number
				}
			}
		}
	}
	return total
}
