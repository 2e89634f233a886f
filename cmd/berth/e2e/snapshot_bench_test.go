package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"berth/testdata/testbed"
)

// A snapCost is what one command took. The memory is in megabytes, at its peak.
type snapCost struct {
	wall, cpu   time.Duration
	host, guest float64
}

// BenchmarkSnapshot takes turns with tar and zstd, so that both meet the same load. Berth's
// files are on disk when it returns, and so are tar's in the ratios that are called synced.
func BenchmarkSnapshot(b *testing.B) {
	testbed.NeedProgram(b, "zstd")
	testbed.Need(b, "/proc", runtime.GOOS == "linux")
	for _, count := range []int{5_000, 50_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			s := testbed.NewSite(b, testbed.OnBwrap)
			s.Onboard()
			workspace := filepath.Join(s.Home.Files("demo"), "workspace")
			snapFill(b, workspace, count)
			costs := map[string][]snapCost{}
			baseline := func(step, script string) {
				cost := snapShell(s, script)
				synced := cost
				synced.wall += snapShell(s, "sync -f .").wall
				costs["tar "+step], costs["synced "+step] = append(costs["tar "+step], cost), append(costs["synced "+step], synced)
			}
			for b.Loop() {
				snapShell(s, "sync -f .")
				costs["create"] = append(costs["create"], snapWatch(s, "snapshot", "create", "demo", "one"))
				baseline("create", "tar -C '"+workspace+"' -cf - . | zstd -q >files.tar.zst")
				// Moved and not deleted: some file systems are slow to make files just after that.
				snapShell(s, "mkdir old out && mv '"+workspace+"'/* old && sync -f .")
				costs["restore"] = append(costs["restore"], snapWatch(s, "snapshot", "restore", "demo", "one", "--yes"))
				baseline("restore", "zstd -dc files.tar.zst | tar -C out -xf -")
				snapShell(s, "diff -r out '"+workspace+"' && mv old out files.tar.zst '"+s.Home.Snapshots("demo")+"' $(mktemp -d -p .)")
			}
			b.ReportMetric(0, "ns/op")
			for _, step := range []string{"create", "restore"} {
				snapReport(b, step, costs[step], costs["tar "+step], costs["synced "+step])
			}
		})
	}
}

func snapReport(b *testing.B, step string, ours, tar, synced []snapCost) {
	medians := func(costs []snapCost) (wall, cpu float64) {
		var walls, cpus []time.Duration
		for _, cost := range costs {
			walls, cpus = append(walls, cost.wall), append(cpus, cost.cpu)
		}
		return medianMillis(walls), medianMillis(cpus)
	}
	wall, cpu := medians(ours)
	tarWall, tarCPU := medians(tar)
	syncedWall, _ := medians(synced)
	var host, guest float64
	for _, cost := range ours {
		host, guest = max(host, cost.host), max(guest, cost.guest)
	}
	for unit, value := range map[string]float64{
		"ms": wall, "ratio": wall / tarWall, "synced-ratio": wall / syncedWall, "cpu-ms": cpu, "cpu-ratio": cpu / tarCPU, "host-MB": host, "guest-MB": guest,
	} {
		b.ReportMetric(value, step+"-"+unit)
	}
}

// snapFill makes files of 20 KB on average, no two alike. Seven tenths of the bytes
// are pieces of Go's own source, and the rest, in a few large files, cannot be compressed.
func snapFill(b *testing.B, dir string, count int) {
	root, err := exec.CommandContext(b.Context(), "go", "env", "GOROOT").Output()
	require.NoError(b, err)
	sources, _ := filepath.Glob(strings.TrimSpace(string(root)) + "/src/*/*/*.go")
	var corpus []byte
	for _, path := range sources {
		text, _ := os.ReadFile(path) // some are folders
		corpus = append(corpus, text...)
	}
	require.Greater(b, len(corpus), 10<<20)
	noise := rand.NewChaCha8([32]byte{})
	random := rand.New(noise)
	for i := range count {
		content := fmt.Appendf(nil, "// %d\n", i)
		if i%250 == 0 {
			content = make([]byte, 1_000_000+random.IntN(1_000_000))
			_, _ = noise.Read(content)
		} else {
			size := int(random.ExpFloat64() * 14_050)
			content = append(content, corpus[random.IntN(len(corpus)-size):][:size]...)
		}
		path := fmt.Sprintf("%s/part%d/package%d/file%d.go", dir, i/500, i/20, i)
		require.NoError(b, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(b, os.WriteFile(path, content, 0o644))
	}
	require.NoError(b, exec.CommandContext(b.Context(), "chown", "-R", "--reference", dir, dir).Run())
}

func snapShell(s *testbed.Site, script string) (cost snapCost) {
	cmd := exec.CommandContext(s.T.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = s.Dir, []string{"PATH=" + testbed.SearchPath()}
	cost.wall = timed(func() {
		output, err := cmd.CombinedOutput()
		require.NoError(s.T, err, "%s: %.1000s", script, output)
	})
	cost.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return cost
}

// snapWatch runs berth, and samples it and the guest that has the files.
func snapWatch(s *testbed.Site, args ...string) (cost snapCost) {
	var output bytes.Buffer
	cmd := s.Command(args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	began, ended := time.Now(), make(chan error)
	require.NoError(s.T, cmd.Start())
	go func() { ended <- cmd.Wait() }()
	var host, guest snapProcess
	for host.pid = cmd.Process.Pid; ; {
		select {
		case err := <-ended:
			require.NoError(s.T, err, output.String())
			require.Positive(s.T, guest.peak, "the guest was never seen")
			return snapCost{time.Since(began), host.cpu + guest.cpu, host.peak, guest.peak}
		case <-time.After(20 * time.Millisecond):
		}
		if guest.pid == 0 {
			guest.pid = snapGuest(host.pid)
		}
		host.sample()
		guest.sample()
	}
}

// snapGuest looks for that guest among a process's descendants.
func snapGuest(pid int) int {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if words := strings.Split(string(line), "\x00"); len(words) > 2 && words[1] == "guest" && words[2] == "files" {
		return pid
	}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(word)
			if found := snapGuest(child); found != 0 {
				return found
			}
		}
	}
	return 0
}

type snapProcess struct {
	pid  int
	cpu  time.Duration
	peak float64
}

func (p *snapProcess) sample() {
	const tick = 10 * time.Millisecond
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	var user, system time.Duration
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 12 {
		_, _ = fmt.Sscan(fields[11]+" "+fields[12]+" "+peak, &user, &system, &kibibytes) // a process that has ended has no peak
	}
	p.cpu, p.peak = max(p.cpu, (user+system)*tick), max(p.peak, kibibytes*1024/1e6)
}
