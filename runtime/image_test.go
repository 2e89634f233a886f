package runtime_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/runtime"
)

func TestAnImageHasOneSpelling(t *testing.T) {
	hex := strings.Repeat("ab", 32)
	for text, want := range map[string]string{
		"alpine":                            "alpine:latest",
		"docker.io/library/alpine:3.22":     "alpine:3.22",
		"index.docker.io/someone/tool":      "someone/tool:latest",
		"localhost:5000/tool":               "localhost:5000/tool:latest",
		"docker.io/library/a@sha256:" + hex: "a@sha256:" + hex,
		"sha256:" + hex:                     "sha256:" + hex,
		hex:                                 "sha256:" + hex,
	} {
		got, err := runtime.ParseImage(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
		again, err := runtime.ParseImage(got)
		require.NoError(t, err)
		assert.Equal(t, got, again)
	}
}

func TestWhatIsNoImageIsRefused(t *testing.T) {
	for _, text := range []string{"", "Alpine", "a b", "alpine:", "-rm", "https://example.test/a", "a@sha256:12"} {
		_, err := runtime.ParseImage(text)
		assert.Error(t, err, text)
	}
}
