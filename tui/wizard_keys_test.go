package tui

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAKeyIsTheSameWhateverFollowsIt(f *testing.F) {
	f.Add([]byte("é\x1b[3~\x1bOA\x1bb\x1b\x7f" + pasteStart + "a\r\nb" + pasteEnd + "\r"))
	f.Fuzz(func(t *testing.T, input []byte) {
		for len(input) > 0 {
			key, size := decode(input)
			if size == 0 {
				return
			}
			require.LessOrEqual(t, size, len(input))
			if size > 1 { // Esc and a broken character are told only by the byte after them.
				alone, _ := decode(input[:size])
				require.Equal(t, key, alone)
			}
			input = input[size:]
		}
	})
}
