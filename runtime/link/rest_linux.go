package link

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapProgram lets go of the pages of the program's own file. They stay in the
// page cache, where the kernel may now reclaim them, and come back at a touch.
func unmapProgram() {
	mappings, _ := os.ReadFile("/proc/self/smaps")
	for _, r := range cleanRanges(string(mappings)) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, r.start, r.end-r.start, unix.MADV_DONTNEED)
	}
}

type addressRange struct{ start, end uintptr }

// cleanRanges returns the read-only mappings of files that hold nothing but the
// file's own bytes. One that a loader has relocated would lose that.
func cleanRanges(smaps string) (clean []addressRange) {
	var current addressRange
	candidate := false
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end)
			rights, inode := fields[1], fields[4]
			candidate = err == nil && !strings.Contains(rights, "w") && inode != "0"
		case candidate && len(fields) > 1 && fields[0] == "Anonymous:" && fields[1] == "0":
			clean = append(clean, current)
		}
	}
	return clean
}
