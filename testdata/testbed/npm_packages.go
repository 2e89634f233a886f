package testbed

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// A Package is one that a test publishes.
type Package struct {
	Name         string            `json:"name"`
	Version      string            `json:"version"`
	Bin          map[string]string `json:"bin,omitempty"`
	Scripts      map[string]string `json:"scripts,omitempty"`
	Dependencies map[string]string `json:"dependencies,omitempty"`
	Optional     map[string]string `json:"optionalDependencies,omitempty"`
	OS           []string          `json:"os,omitempty"`
	Files        map[string]string `json:"-"`
}

// Publish adds a package.
func (n *NPMRegistry) Publish(p Package) {
	n.t.Helper()
	files := map[string]string{"package.json": string(rawJSON(p))}
	maps.Copy(files, p.Files)
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zip)
	for name, content := range files {
		require.NoError(n.t, archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(content))}))
		_, err := archive.Write([]byte(content))
		require.NoError(n.t, err)
	}
	require.NoError(n.t, archive.Close())
	require.NoError(n.t, zip.Close())
	sum := sha512.Sum512(packed.Bytes())
	r := release{content: packed.Bytes(), integrity: "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	require.NoError(n.t, json.Unmarshal(rawJSON(p), &r.manifest))
	n.add(p.Name, p.Version, r)
}

// addFetched adds what a package's lock file lists. An entry there has all that
// npm wants of a manifest, and its digest is the tarball's place in npm's cache.
func (n *NPMRegistry) addFetched(spec string) {
	n.t.Helper()
	dir := cmp.Or(os.Getenv("BERTH_TEST_PACKAGES"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), os.Getenv("HOME")+"/.cache"), "berth-test-packages"))
	text, err := os.ReadFile(filepath.Join(dir, strings.ReplaceAll(spec, "/", "+")+".json"))
	Need(n.t, spec+", from `sh testdata/packages.sh all`", err == nil)
	var lock struct{ Packages map[string]json.RawMessage }
	require.NoError(n.t, json.Unmarshal(text, &lock))
	for place, entry := range lock.Packages {
		var p struct{ Name, Version, Integrity string }
		require.NoError(n.t, json.Unmarshal(entry, &p))
		algorithm, encoded, _ := strings.Cut(p.Integrity, "-")
		digest, _ := base64.StdEncoding.DecodeString(encoded)
		if len(digest) == 0 { // the project itself, or a part of another's tarball
			continue
		}
		sum := hex.EncodeToString(digest)
		r := release{integrity: p.Integrity, file: filepath.Join(dir, "npm/_cacache/content-v2", algorithm, sum[:2], sum[2:4], sum[4:])}
		require.NoError(n.t, json.Unmarshal(entry, &r.manifest))
		for _, ofTheLock := range []string{"resolved", "integrity", "optional", "peer"} {
			delete(r.manifest, ofTheLock)
		}
		folders := strings.Split(place, "node_modules/")
		n.add(cmp.Or(p.Name, folders[len(folders)-1]), p.Version, r)
	}
}
