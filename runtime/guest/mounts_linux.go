package guest

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// readOnlyMounts returns their mount points. Linux drops one when the host replaces the file under it.
func readOnlyMounts() (points []string) {
	const point, options = 4, 5
	text, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(line, " "); len(fields) > options && strings.HasPrefix(fields[options], "ro") {
			// The kernel escapes white space and backslashes in octal, as Go does.
			if path, err := strconv.Unquote(`"` + strings.ReplaceAll(fields[point], `"`, `\"`) + `"`); err == nil {
				points = append(points, path)
			}
		}
	}
	return points
}

// lostMounts returns those that the sandbox began with and no longer has.
func (s *server) lostMounts() []string {
	now := readOnlyMounts()
	return slices.DeleteFunc(slices.Clone(s.readOnly), func(point string) bool { return slices.Contains(now, point) })
}
