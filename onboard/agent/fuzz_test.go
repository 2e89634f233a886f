package agent

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAManifestIsWholeOrRefused(f *testing.F) {
	paths, err := fs.Glob(manifests, "manifests/*.yaml")
	require.NoError(f, err)
	for _, path := range paths {
		text, err := manifests.ReadFile(path)
		require.NoError(f, err)
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := Parse(text); err == nil {
			require.NotEmpty(t, a.Name)
			require.NotEmpty(t, a.APIs)
		}
	})
}
