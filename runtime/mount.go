package runtime

import (
	"fmt"
	"path/filepath"
	"strings"

	"berth/fingerprint"
)

// Within reports whether a clean absolute path is dir or lies below it.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// CheckMounts refuses a mount whose host path has gone, or has become a link and
// so may lead elsewhere than when it was recorded.
func CheckMounts(mounts []fingerprint.Mount) error {
	for _, m := range mounts {
		real, err := filepath.EvalSymlinks(m.Host)
		if err == nil && real != m.Host {
			err = fmt.Errorf("%s now leads to %s", m.Host, real)
		}
		if err != nil {
			return BadMount.Because(err).WithFix("put " + m.Host + " back, or name other mounts with --mount and --recreate-sandbox")
		}
	}
	return nil
}
