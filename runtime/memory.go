package runtime

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// MemoryCgroup returns the folder of the cgroup that counts a process's memory, if it has one.
func MemoryCgroup(pid int) (dir string) {
	const root = "/sys/fs/cgroup"
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	for line := range strings.Lines(string(text)) {
		if _, path, v1 := strings.Cut(strings.TrimSpace(line), ":memory:"); v1 {
			return filepath.Join(root, "memory", path)
		}
		if path, v2 := strings.CutPrefix(strings.TrimSpace(line), "0::"); v2 {
			dir = filepath.Join(root, path)
		}
	}
	return dir
}

// KilledForMemory reports whether the kernel has counted such a kill in a cgroup, of either version.
func KilledForMemory(dir string) bool {
	for _, file := range []string{"memory.oom_control", "memory.events"} {
		text, _ := os.ReadFile(dir + "/" + file)
		if _, count, found := strings.Cut(string(text), "\noom_kill "); found && !strings.HasPrefix(count, "0") {
			return true
		}
	}
	return false
}
