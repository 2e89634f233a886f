package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal/home"
)

func TestTheKeyNeverComesBack(t *testing.T) {
	for _, status := range []int{200, 307, 401, 500} {
		b := newBench(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Seen", r.Header.Get("Authorization"))
			w.Header().Set("Set-Cookie", "account=1")
			w.Header().Set("Retry-After", "7")
			http.Error(w, fmt.Sprintf(`{"error":"refused %s and %s."}`, realKey, strings.ReplaceAll(realKey, "/", `\/`)), status)
		})
		got := b.chat("{}")
		assert.Equal(t, status, got.status)
		assert.Regexp(t, `^\{"error":"refused (\*+|\[secret\]) and (\*+|\[secret\])\."\}\n$`, got.body)
		assert.Equal(t, "Bearer [secret]", got.header.Get("X-Seen"))
		assert.Empty(t, got.header.Get("Set-Cookie"))
		assert.Equal(t, "7", got.header.Get("Retry-After"))
	}
}

func TestAKeyIsMaskedWhereverAStreamIsSplit(t *testing.T) {
	const text = "sk-sk-" + realKey + realKey + " ends in sk-dum"
	want := strings.ReplaceAll(text, realKey, strings.Repeat("*", len(realKey)))
	for at := range len(text) {
		split := io.MultiReader(strings.NewReader(text[:at]), strings.NewReader(text[at:]))
		got, err := io.ReadAll(&masker{ReadCloser: io.NopCloser(split), secrets: spellings(home.NewSecret(realKey))})
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	require.NoError(t, iotest.TestReader(&masker{ReadCloser: io.NopCloser(strings.NewReader(text)), secrets: spellings(home.NewSecret(realKey))}, []byte(want)))
}

func TestADummyKeyStaysInAModelsText(t *testing.T) {
	response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("run ollama"))}
	require.NoError(t, hideKey(response, home.NewSecret("ollama")))
	got, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, "run ollama", string(got))
}
