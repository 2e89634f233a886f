package gateway

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal/home"
	"berth/journal/mask"
	"berth/onboard/gateway/logfile"
	"berth/onboard/gateway/masking"
	"berth/registry"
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

func TestTheKeyIsMaskedInACompressedAnswerA103AndATrailer(t *testing.T) {
	for _, status := range []int{200, 401} {
		b := newBench(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", "</"+url.QueryEscape(realKey)+">")
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Content-Encoding", "gzip")
			w.Header().Set("Trailer", "X-Announced")
			w.WriteHeader(status)

			packed := gzip.NewWriter(w)
			fmt.Fprint(packed, "refused ", realKey)
			packed.Close()
			w.Header().Set("X-Announced", realKey)
			w.Header().Set(http.TrailerPrefix+"X-Late", realKey)
		})

		var hint string
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
				hint = header.Get("Link")
				return nil
			},
		})
		request := b.request(http.MethodPost, "/v1/chat/completions", "{}").WithContext(ctx)
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))

		assert.Equal(t, status, response.StatusCode)
		assert.Equal(t, "</[secret]>", hint)
		assert.Regexp(t, `^refused (\*+|\[secret\])$`, string(body))
		assert.Equal(t, http.Header{"X-Announced": {"[secret]"}, "X-Late": {"[secret]"}}, response.Trailer)
	}
}

func TestAnAnswerThatCannotBeCheckedIsNotPassedOn(t *testing.T) {
	for _, head := range []string{
		"200 OK\r\nContent-Encoding: br", "101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: raw", "200 OK\r\n" + realKey,
	} {
		b := newBench(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprint(conn, "HTTP/1.1 ", head, "\r\n\r\n", realKey)
				conn.Close()
			}
		})
		got := b.chat("{}")
		assert.Equal(t, http.StatusBadGateway, got.status)
		assert.NotContains(t, got.body+<-b.log, realKey)
	}
}

func TestTheLogMasksWhatTheGatewayKnows(t *testing.T) {
	var masker atomic.Pointer[mask.Masker]
	path := filepath.Join(t.TempDir(), "log")
	log, closeLog := logfile.Open(path, &masker)
	defer closeLog()

	log.Info("before any settings")
	masker.Store(masking.All(registry.Settings{Route: registry.Route{Key: realKey}, Handed: map[string]home.SecretID{"A": `a"b"cd`}},
		nil, func(id home.SecretID) (home.Secret, error) { return home.NewSecret(string(id)), nil }))
	log.Info("careless", "error", realKey+` and a"b"cd`)

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(text), `error="[secret] and [secret]"`)
}
