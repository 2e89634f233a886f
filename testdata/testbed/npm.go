package testbed

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// NPMToken is the one that an NPMRegistry can be made to demand.
const NPMToken = "dummy-npm-token-0123456789"

// An NPMRegistry serves, on loopback, the packages that testdata/packages.sh
// has fetched and those that a test publishes.
type NPMRegistry struct {
	URL string
	t   testing.TB

	mu        sync.Mutex
	releases  map[string]map[string]release // by name and version
	private   bool
	intercept func(http.ResponseWriter, *http.Request) bool
	requests  []string
}

// A release is one version of a package. Its tarball is in a file or in memory.
type release struct {
	manifest  map[string]json.RawMessage
	integrity string
	file      string
	content   []byte
}

// NPM starts a registry. The test needs the real packages that it names, as NAME@VERSION.
func NPM(t testing.TB, needed ...string) *NPMRegistry {
	t.Helper()
	n := &NPMRegistry{t: t, releases: map[string]map[string]release{}}
	for _, spec := range needed {
		n.addFetched(spec)
	}
	server := httptest.NewServer(n)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	n.URL = server.URL
	return n
}

// Env returns the variables that lead npm and Berth here, and past the machine's own settings.
func (n *NPMRegistry) Env() []string {
	return []string{"npm_config_registry=" + n.URL, "npm_config_globalconfig=" + os.DevNull}
}

// DemandToken refuses from now on whoever lacks NPMToken. It returns the line of an npmrc that has it.
func (n *NPMRegistry) DemandToken() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.private = true
	return strings.TrimPrefix(n.URL, "http:") + "/:_authToken=" + NPMToken + "\n"
}

// Intercept offers each request to a function, which reports whether it has answered. Nil ends that.
func (n *NPMRegistry) Intercept(answer func(http.ResponseWriter, *http.Request) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.intercept = answer
}

// Fail answers with a status wherever the path holds a text.
func (n *NPMRegistry) Fail(text string, status int) {
	n.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		matches := strings.Contains(r.URL.Path, text)
		if matches {
			w.WriteHeader(status)
		}
		return matches
	})
}

// Requests counts those so far whose path holds a text.
func (n *NPMRegistry) Requests(text string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(n.requests), func(path string) bool { return !strings.Contains(path, text) }))
}

func (n *NPMRegistry) add(name, version string, r release) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.releases[name] == nil {
		n.releases[name] = map[string]release{}
	}
	r.manifest["name"], r.manifest["version"] = rawJSON(name), rawJSON(version)
	n.releases[name][version] = r
}

func (n *NPMRegistry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	n.requests = append(n.requests, r.URL.Path)
	private, intercept := n.private, n.intercept
	n.mu.Unlock()
	if private && r.Header.Get("Authorization") != "Bearer "+NPMToken {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if intercept != nil && intercept(w, r) {
		return
	}
	content := n.find(r.URL.Path[1:])
	if content == nil {
		http.NotFound(w, r)
		return
	}
	if file, is := content.(io.Closer); is {
		defer file.Close()
	}
	if !strings.HasSuffix(r.URL.Path, ".tgz") {
		w.Header().Set("Content-Type", "application/json")
	}
	http.ServeContent(w, r, "", time.Time{}, content)
}

// find returns a tarball or a package's list of versions, or nil.
func (n *NPMRegistry) find(wanted string) io.ReadSeeker {
	n.mu.Lock()
	defer n.mu.Unlock()
	name, _, _ := strings.Cut(wanted, "/-/")
	versions, latest := map[string]map[string]json.RawMessage{}, ""
	for version, r := range n.releases[name] {
		tarball := name + "/-/" + path.Base(name) + "-" + version + ".tgz"
		if tarball == wanted && r.content != nil {
			return bytes.NewReader(r.content)
		} else if tarball == wanted {
			if file, err := os.Open(r.file); err == nil {
				return file
			}
		}
		r.manifest["dist"] = rawJSON(map[string]string{"tarball": n.URL + "/" + tarball, "integrity": r.integrity})
		if versions[version] = r.manifest; !strings.Contains(version, "-") {
			latest = max(latest, version)
		}
	}
	if name != wanted || len(versions) == 0 {
		return nil
	}
	return bytes.NewReader(rawJSON(map[string]json.RawMessage{
		"name": rawJSON(name), "versions": rawJSON(versions), "dist-tags": rawJSON(map[string]string{"latest": latest}),
	}))
}

func rawJSON[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}
