package runtime_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/runtime"
)

// program returns the smallest ELF file that has one segment.
func program(t *testing.T, machine elf.Machine, segment elf.ProgType) []byte {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var file bytes.Buffer
	require.NoError(t, binary.Write(&file, binary.LittleEndian, header))
	require.NoError(t, binary.Write(&file, binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))
	return file.Bytes()
}

func TestAProgramThatCannotBeTheGuestSaysHowToBuildOneThatIsThenFound(t *testing.T) {
	for why, content := range map[string][]byte{
		"is dynamically linked":  program(t, elf.EM_X86_64, elf.PT_INTERP),
		"is for EM_AARCH64":      program(t, elf.EM_AARCH64, elf.PT_LOAD),
		"is not a Linux program": []byte("\xcf\xfa\xed\xfe"),
	} {
		dir := hostFolder(t, "bin")
		self, beside, link := dir+"/berth", dir+"/berth-linux-amd64", filepath.Join(t.TempDir(), "berth")
		require.NoError(t, os.WriteFile(self, content, 0o755))
		require.NoError(t, os.Symlink(self, link))
		_, err := runtime.FindGuest(link, "amd64")
		refusal, ok := errors.AsType[*runtime.Error](err)
		require.True(t, ok, why)
		assert.Equal(t, runtime.Unsupported, refusal.Fault)
		assert.Contains(t, refusal.Error(), why)
		assert.Contains(t, refusal.Fix, "CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build -o "+beside)

		require.NoError(t, os.WriteFile(beside, program(t, elf.EM_X86_64, elf.PT_LOAD), 0o755))
		guest, err := runtime.FindGuest(link, "amd64")
		require.NoError(t, err)
		assert.Equal(t, beside, guest.Path)
	}
}

func TestAGuestsDigestFollowsItsContent(t *testing.T) {
	digest := func(segment elf.ProgType) string {
		self := filepath.Join(t.TempDir(), "berth")
		require.NoError(t, os.WriteFile(self, program(t, elf.EM_AARCH64, segment), 0o755))
		guest, err := runtime.FindGuest(self, "arm64")
		require.NoError(t, err)
		return guest.Digest
	}
	first := digest(elf.PT_LOAD)
	assert.Equal(t, first, digest(elf.PT_LOAD))
	assert.NotEqual(t, first, digest(elf.PT_NOTE))
}

func TestAnArchitectureWithNoGuestIsNotAdvisedToBuildOne(t *testing.T) {
	_, err := runtime.FindGuest("/berth", "riscv64")
	refusal, ok := errors.AsType[*runtime.Error](err)
	require.True(t, ok)
	assert.Contains(t, refusal.Fix, "amd64 or arm64")
}
