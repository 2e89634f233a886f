package runtime

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"berth/fingerprint"
)

// A Binary is a static Linux build of Berth, to run as the guest.
type Binary struct {
	Path   string
	Digest string
}

// FindGuest returns the guest for a Go architecture: the program at self if it
// fits, and otherwise berth-linux-ARCH beside it.
func FindGuest(self, arch string) (Binary, error) {
	if machineOf(arch) == elf.EM_NONE {
		return Binary{}, Unsupported.Because(fmt.Errorf("the guest does not run on linux/%s", arch)).
			WithFix("use a machine and an image for amd64 or arm64")
	}
	if real, err := filepath.EvalSymlinks(self); err == nil {
		self = real
	}
	guest, why := openGuest(self, arch)
	if why == nil {
		return guest, nil
	}
	beside := filepath.Join(filepath.Dir(self), "berth-linux-"+arch)
	if guest, err := openGuest(beside, arch); err == nil {
		return guest, nil
	}
	return Binary{}, Unsupported.Because(fmt.Errorf("there is no guest for linux/%s: %s %w", arch, self, why)).
		WithFix(fmt.Sprintf("build with `make build`, or `CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %s ./cmd/berth`", arch, beside))
}

func machineOf(arch string) elf.Machine {
	return map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch]
}

func openGuest(path, arch string) (Binary, error) {
	f, err := elf.Open(path)
	if err != nil {
		return Binary{}, errors.New("is not a Linux program")
	}
	defer f.Close()
	if f.Machine != machineOf(arch) {
		return Binary{}, fmt.Errorf("is for %s", f.Machine)
	}
	if slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return Binary{}, errors.New("is dynamically linked")
	}
	// The build id is a hash of the program, and far quicker to read than the program.
	if note := f.Section(".note.go.buildid"); note != nil && note.Size > 64 {
		id, err := io.ReadAll(note.Open())
		return Binary{path, fingerprint.Sum(id)}, err
	}
	data, err := os.ReadFile(path)
	return Binary{path, fingerprint.Sum(data)}, err
}
