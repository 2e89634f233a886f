package npm

import (
	"context"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func mirrorOf(registry string) *mirror {
	s := Settings{Registry: registry + "/", Logins: map[string]string{withoutScheme(registry) + "/": "Bearer dummy"}}
	return newMirror(newUpstream(s, nil), func(error) {})
}

func request(m *mirror, method, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	m.ServeHTTP(w, httptest.NewRequestWithContext(context.Background(), method, target, nil))
	return w
}

func TestTheMirrorPassesOnNothingButAPackagesName(t *testing.T) {
	m := mirrorOf(serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, `{"asked":%q}`, r.RequestURI) }))
	assert.JSONEq(t, `{"asked":"/@a%2fb"}`, request(m, http.MethodGet, "/@a%2fb?write=true").Body.String())
	assert.Equal(t, http.StatusMethodNotAllowed, request(m, http.MethodPut, "/a").Code)
	for _, target := range []string{"/", "/-/whoami", "/-/npm/v1/tokens", "/..", "/@a/..", "/a/-/../b.tgz", "/a%3fb", "/a/1.0.0"} {
		assert.Equal(t, http.StatusNotFound, request(m, http.MethodGet, target).Code, target)
	}
}

func TestTarballsComeThroughTheMirrorAndALoginStaysWithItsRegistry(t *testing.T) {
	store := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "store[%s]", r.Header.Get("Authorization"))
	})
	m := mirrorOf(serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/a":
			fmt.Fprintf(w, `{"versions":{"1.0.0":{"dist":{"tarball":"http://%s/blob?id=1"}},"2.0.0":{"dist":{"tarball":"%s/a.tgz"}}},"name":"a"}`, r.Host, store)
		case "/blob":
			http.Redirect(w, r, store, http.StatusFound)
		default:
			fmt.Fprintf(w, "%s[%s]", r.URL.Path, r.Header.Get("Authorization"))
		}
	}))
	assert.JSONEq(t, fmt.Sprintf(`{"name":"a","versions":{"1.0.0":{"dist":{"tarball":"%sa/-/a-1.0.0.tgz"}},"2.0.0":{"dist":{"tarball":"%[1]sa/-/a-2.0.0.tgz"}}}}`, mirrorURL),
		request(m, http.MethodGet, "/a").Body.String())
	assert.Equal(t, "store[]", request(m, http.MethodGet, "/a/-/a-1.0.0.tgz").Body.String())
	assert.Equal(t, "/a/-/a-2.0.0.tgz[Bearer dummy]", request(m, http.MethodGet, "/a/-/a-2.0.0.tgz").Body.String(), "only the registry is asked")
}

func TestAFailureCountsIfItIsNeededAndUntilItIsMadeGood(t *testing.T) {
	statuses := make(chan int, 1)
	m := mirrorOf(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(<-statuses)
		fmt.Fprint(w, "{}")
	}))
	for _, step := range []struct {
		status           int
		needed, needless error
	}{{404, ErrNoSuchPackage, nil}, {401, ErrRefused, nil}, {429, ErrUnavailable, ErrUnavailable}, {502, ErrUnavailable, ErrUnavailable}, {200, nil, nil}} {
		statuses <- step.status
		request(m, http.MethodGet, "/a")
		require.ErrorIs(t, m.failure(func(string) bool { return true }), step.needed, strconv.Itoa(step.status))
		require.ErrorIs(t, m.failure(func(string) bool { return false }), step.needless, strconv.Itoa(step.status))
	}
}

func TestAStalledRegistryEndsTheInstall(t *testing.T) {
	m := mirrorOf(serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	var cause error
	m.upstream.patience, m.abort = 20*time.Millisecond, func(err error) { cause = err }
	request(m, http.MethodGet, "/a")
	require.ErrorIs(t, cause, ErrUnavailable)
	assert.ErrorContains(t, cause, "sent nothing")
}

func TestAPinnedPackageNeedsATrustedRegistryAndItsDigest(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "files") }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	sum := sha512.Sum512([]byte("files"))
	digest, s := base64.StdEncoding.EncodeToString(sum[:]), Settings{Registry: server.URL + "/"}
	_, err := newUpstream(s, nil).verified(t.Context(), "a", "1.0.0", digest)
	require.ErrorIs(t, err, ErrRefused)

	s.CA = certificateOf(server)
	content, err := newUpstream(s, nil).verified(t.Context(), "a", "1.0.0", digest)
	require.NoError(t, err)
	assert.Equal(t, "files", string(content))
	_, err = newUpstream(s, nil).verified(t.Context(), "a", "1.0.0", npmDigest)
	assert.ErrorContains(t, err, "its digest differs")
}
