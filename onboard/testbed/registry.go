package testbed

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"berth/fingerprint"
)

// The only login that a Registry takes.
const (
	RegistryUser     = "someone"
	RegistryPassword = "dummy-password"
)

// Registry serves a BusyBox image that no engine has yet, on loopback and behind
// a login. It returns the image's name.
func Registry(t testing.TB) string {
	t.Helper()
	layer, err := BusyBoxLayer(NeedProgram(t, "busybox"))
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(nil)
	address := server.Listener.Addr().String()
	// Padding after the archive's end makes a layer that has to be downloaded.
	layer = append(layer, make([]byte, 512*(1+time.Now().UnixMicro()%4096))...)

	server.Config.Handler = ImageServer(t, layer, address)
	server.Start()
	t.Cleanup(server.Close)
	return address + "/private:latest"
}

// ImageServer is the handler of a Registry, for an image of one layer. The author is a part of the image's id.
func ImageServer(t testing.TB, layer []byte, author string) http.Handler {
	t.Helper()
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = zip.Write(layer)
	require.NoError(t, zip.Close())

	const kind = "application/vnd.docker."
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","author":%q,"config":{"Env":["PATH=/bin"]},"history":[{"created":"2020-01-01T00:00:00Z"}],"rootfs":{"type":"layers","diff_ids":[%q]}}`,
		runtime.GOARCH, author, fingerprint.Sum(layer))
	describe := func(media string, blob []byte) string {
		return fmt.Sprintf(`{"mediaType":%q,"size":%d,"digest":%q}`, kind+media, len(blob), fingerprint.Sum(blob))
	}
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"config":%s,"layers":[%s]}`,
		kind+"distribution.manifest.v2+json",
		describe("container.image.v1+json", config), describe("image.rootfs.diff.tar.gzip", packed.Bytes()))
	blobs := map[string][]byte{"v2": []byte("{}"), "latest": manifest}
	for _, blob := range [][]byte{manifest, config, packed.Bytes()} {
		blobs[fingerprint.Sum(blob)] = blob
	}

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		blob, found := blobs[path.Base(r.URL.Path)]
		w.Header().Set("Content-Type", "application/json")
		switch user, password, _ := r.BasicAuth(); {
		case user != RegistryUser || password != RegistryPassword:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"errors":[{"code":"UNAUTHORIZED","message":"authentication required"}]}`)
		case !found:
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, `{"errors":[{"code":"MANIFEST_UNKNOWN","message":"manifest unknown"}]}`)
		default:
			if strings.Contains(r.URL.Path, "/manifests/") {
				w.Header().Set("Content-Type", kind+"distribution.manifest.v2+json")
			}
			w.Header().Set("Docker-Content-Digest", fingerprint.Sum(blob))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(blob))
		}
	})
}
