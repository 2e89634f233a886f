package bench

import (
	"bytes"
	"cmp"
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

	"berth/onboard/testbed"
)

// A cost is what one command took. The memory is in megabytes, at its peak.
type cost struct {
	wall   time.Duration
	memory float64
}

// BenchmarkSnapshot takes turns with tar and zstd, so that both meet the same load. Berth's
// files are on disk when it returns, and so are tar's in the ratios that are called synced.
func BenchmarkSnapshot(b *testing.B) {
	testbed.NeedProgram(b, "zstd")
	testbed.Need(b, "/proc", runtime.GOOS == "linux")
	for _, count := range []int{5_000, 50_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			onBoth(b, func(b *testing.B, s *testbed.Site) { measureSnapshot(b, s, count) })
		})
	}
}

func measureSnapshot(b *testing.B, s *testbed.Site, count int) {
	s.Onboard()
	workspace := workspaceOf(s)
	fill(b, workspace, count)
	costs := map[string][]cost{}
	baseline := func(step, script string) {
		spent := shell(s, script)
		synced := spent
		synced.wall += shell(s, "sync -f .").wall
		costs["tar "+step], costs["synced "+step] = append(costs["tar "+step], spent), append(costs["synced "+step], synced)
	}
	for range 3 {
		shell(s, "sync -f .")
		costs["create"] = append(costs["create"], watch(s, "snapshot", "create", "demo", "one"))
		baseline("create", "tar -C '"+workspace+"' -cf - . | zstd -q >files.tar.zst")
		// Moved and not deleted: some file systems are slow to make files just after that.
		shell(s, "mkdir old out && mv '"+workspace+"'/* old && sync -f .")
		costs["restore"] = append(costs["restore"], watch(s, "snapshot", "restore", "demo", "one", "--yes"))
		baseline("restore", "zstd -dc files.tar.zst | tar -C out -xf -")
		shell(s, "diff -r out '"+workspace+"' && mv old out files.tar.zst '"+s.Home.Snapshots("demo")+"' $(mktemp -d -p .)")
	}
	for _, step := range []string{"create", "restore"} {
		noteCosts(fmt.Sprintf("snapshot %s, %d MB in %d files, %s", step, count/50, count, s.Runtime), costs[step], costs["tar "+step], costs["synced "+step])
	}
}

// workspaceOf returns the folder on this machine that holds the sandbox's workspace.
func workspaceOf(s *testbed.Site) string {
	for _, c := range s.Containers() {
		for _, m := range c.Mounts {
			if m.Destination == "/workspace" {
				found, err := s.Engine.VolumeInspect(s.T.Context(), m.Name)
				require.NoError(s.T, err)
				return found.Mountpoint
			}
		}
	}
	return filepath.Join(s.Home.Files("demo"), "workspace")
}

func noteCosts(work string, ours, tar, synced []cost) {
	wall := func(costs []cost) time.Duration {
		var walls []time.Duration
		for _, spent := range costs {
			walls = append(walls, spent.wall)
		}
		return median(walls)
	}
	noteRatio(work, wall(ours), "tar and zstd", wall(tar), noGoal)
	noteRatio(work, wall(ours), "with sync", wall(synced), noGoal)
	var peak float64
	for _, spent := range ours {
		peak = max(peak, spent.memory)
	}
	note(work, "peak memory, host and guest", peak, "MB", noGoal)
}

// fill makes files of 20 KB on average, no two alike. Seven tenths of the bytes
// are pieces of Go's own source, and the rest, in a few large files, cannot be compressed.
func fill(b *testing.B, dir string, count int) {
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

func shell(s *testbed.Site, script string) (spent cost) {
	cmd := exec.CommandContext(s.T.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = s.Dir, []string{"PATH=" + testbed.SearchPath()}
	spent.wall = timed(func() {
		output, err := cmd.CombinedOutput()
		require.NoError(s.T, err, "%s: %.1000s", script, output)
	})
	return spent
}

// watch runs berth, and samples it and the guest that has the files.
func watch(s *testbed.Site, args ...string) (spent cost) {
	var output bytes.Buffer
	cmd := s.Command(args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	began, ended := time.Now(), make(chan error)
	require.NoError(s.T, cmd.Start())
	go func() { ended <- cmd.Wait() }()
	var host, guest watched
	for host.pid = cmd.Process.Pid; ; {
		select {
		case err := <-ended:
			require.NoError(s.T, err, output.String())
			require.Positive(s.T, guest.peak, "the guest was never seen")
			return cost{time.Since(began), host.peak + guest.peak}
		case <-time.After(20 * time.Millisecond):
		}
		if guest.pid == 0 {
			guest.pid = cmp.Or(guestBelow(host.pid), guestOnEngine(s))
		}
		host.sample()
		guest.sample()
	}
}

// guestBelow looks for that guest among a process's descendants.
func guestBelow(pid int) int {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if words := strings.Split(string(line), "\x00"); len(words) > 2 && words[1] == "guest" && words[2] == "files" {
		return pid
	}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(word)
			if found := guestBelow(child); found != 0 {
				return found
			}
		}
	}
	return 0
}

// guestOnEngine looks for it among the running containers.
func guestOnEngine(s *testbed.Site) int {
	for _, c := range s.Containers() {
		if strings.Contains(c.Command, " guest files") {
			if found, err := s.Engine.ContainerInspect(s.T.Context(), c.ID); err == nil {
				return found.State.Pid
			}
		}
	}
	return 0
}

type watched struct {
	pid  int
	peak float64
}

func (p *watched) sample() {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(peak, &kibibytes) // a process that has ended has no peak
	p.peak = max(p.peak, kibibytes*1024/1e6)
}
