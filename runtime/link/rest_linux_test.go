package link

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyPagesThatTheFileCanGiveAgainAreUnmapped(t *testing.T) {
	require.Equal(t, []addressRange{{0x400000, 0x900000}, {0x900000, 0xa00000}}, cleanRanges(`00400000-00900000 r-xp 00000000 fe:00 77 /my programs/berth
Rss:                3000 kB
Anonymous:             0 kB
VmFlags: rd ex mr mw me
00900000-00a00000 r--p 00500000 fe:00 77 /my programs/berth
Anonymous:             0 kB
00a00000-00a10000 r--p 00600000 fe:00 77 /my programs/berth
Anonymous:            12 kB
00a10000-00a20000 rw-p 00610000 fe:00 77 /my programs/berth
Anonymous:             0 kB
7ffd5000-7ffd7000 r-xp 00000000 00:00 0 [vdso]
Anonymous:             0 kB
`))
	own, err := os.ReadFile("/proc/self/smaps")
	require.NoError(t, err)
	require.NotEmpty(t, cleanRanges(string(own)), "this kernel's format is understood")
}
