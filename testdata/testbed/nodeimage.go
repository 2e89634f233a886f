package testbed

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/require"
)

// NodeImageName is the agents' default image.
const NodeImageName = "node:24-bookworm"

var nodeImages sync.Map // the import of each *Engine

// NewestNode returns the real path of the newest node on PATH or among CI's programs.
func NewestNode(t testing.TB) string {
	t.Helper()
	NeedProgram(t, "npm")
	path, err := filepath.EvalSymlinks(NeedProgram(t, "node"))
	require.NoError(t, err)
	newest := 0
	for _, dir := range append(filepath.SplitList(SearchPath()), "/opt/berth-ci/conda/bin") {
		var major int
		version, _ := exec.CommandContext(t.Context(), dir+"/node", "--version").Output()
		if _, err := fmt.Sscanf(string(version), "v%d.", &major); err == nil && major > newest {
			newest = major
			path, err = filepath.EvalSymlinks(dir + "/node")
			require.NoError(t, err)
		}
	}
	return path
}

// NodeImage gives an engine, if there is one, a stand-in for the agents' default
// image, made of this machine's files. It returns the image's name.
func NodeImage(t testing.TB, e *Engine) string {
	t.Helper()
	if e == nil {
		return NodeImageName
	}
	programs := map[string]string{}
	for _, name := range []string{"bash", "sh", "env", "sync", "git", "curl", "busybox", "npm"} {
		programs[name] = NeedProgram(t, name)
	}
	node := NewestNode(t)
	once, _ := nodeImages.LoadOrStore(e, sync.OnceValue(func() error {
		from, to := io.Pipe()
		defer from.Close()
		go func() { to.CloseWithError(writeNodeRoot(to, node, programs)) }()
		answer, err := e.ImageImport(context.Background(), image.ImportSource{Source: from, SourceName: "-"}, NodeImageName,
			image.ImportOptions{Changes: []string{"ENV PATH=" + Path}})
		if err != nil {
			return err
		}
		defer answer.Close()
		said, _ := io.ReadAll(answer)
		if _, err := e.ImageInspect(context.Background(), NodeImageName); err != nil {
			return fmt.Errorf("%w: %s", err, said)
		}
		return nil
	}))
	require.NoError(t, once.(func() error)())
	return NodeImageName
}

func writeNodeRoot(to io.Writer, node string, programs map[string]string) error {
	r := &rootFS{archive: tar.NewWriter(to), has: map[string]bool{"/": true}, prefix: filepath.Dir(filepath.Dir(node))}
	npm := r.prefix + "/lib/node_modules/npm"
	if _, err := os.Stat(npm); err != nil {
		script, _ := filepath.EvalSymlinks(programs["npm"])
		npm = filepath.Dir(filepath.Dir(script))
	}
	r.program("/usr/local/bin/node", node)
	r.tree("/usr/local/lib/node_modules/npm", npm)
	r.link("/usr/local/bin/npm", "../lib/node_modules/npm/bin/npm-cli.js")
	r.link("/usr/local/bin/npx", "../lib/node_modules/npm/bin/npx-cli.js")
	for name, path := range programs {
		if name != "npm" {
			r.program("/usr/bin/"+name, path)
		}
	}
	helpers := strings.TrimSpace(r.output(programs["git"], "--exec-path"))
	r.program(helpers+"/git-remote-http", helpers+"/git-remote-http")
	r.link(helpers+"/git-remote-https", "git-remote-http")
	r.link(helpers+"/git", "/usr/bin/git")
	r.tree("/usr/share/git-core/templates", "/usr/share/git-core/templates")
	for applet := range strings.FieldsSeq(r.output(programs["busybox"], "--list")) {
		r.link("/usr/bin/"+applet, "busybox")
	}
	// An agent's native programs need these, which no program above may.
	for _, name := range []string{"libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"} {
		found, _ := filepath.Glob("/usr/lib/*-linux-gnu/" + name)
		for _, path := range found {
			r.file(path, path)
		}
	}
	r.file("/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/certs/ca-certificates.crt")
	for _, dir := range []string{"bin", "lib", "lib64"} {
		r.link("/"+dir, "usr/"+dir)
	}
	return errors.Join(r.err, r.archive.Close())
}

// A rootFS is a root file system that is being written as a tar archive.
type rootFS struct {
	archive *tar.Writer
	prefix  string // Node's, whose libraries move with it
	has     map[string]bool
	err     error
}

// begin writes an entry's header, after its folders', unless it is there already.
func (r *rootFS) begin(name string, header tar.Header) bool {
	if r.has[name] || r.err != nil {
		return false
	}
	r.begin(filepath.Dir(name), tar.Header{Typeflag: tar.TypeDir, Mode: 0o755})
	r.has[name], header.Name = true, name[1:]
	r.err = errors.Join(r.err, r.archive.WriteHeader(&header))
	return r.err == nil
}

func (r *rootFS) link(name, target string) {
	r.begin(name, tar.Header{Typeflag: tar.TypeSymlink, Linkname: target})
}

func (r *rootFS) file(name, path string) {
	if r.has[name] {
		return
	}
	content, err := os.ReadFile(path)
	if r.err = errors.Join(r.err, err); r.begin(name, tar.Header{Mode: 0o755, Size: int64(len(content))}) {
		_, r.err = r.archive.Write(content)
	}
}

func (r *rootFS) tree(name, dir string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			r.file(name+"/"+path, dir+"/"+path)
		}
		return err
	})
}

// program adds one with its libraries.
func (r *rootFS) program(name, path string) {
	r.file(name, path)
	for library := range strings.FieldsSeq(r.output("ldd", path)) {
		library = filepath.Clean(library)
		switch rest, ofNode := strings.CutPrefix(library, r.prefix+"/"); {
		case ofNode && r.prefix != "/usr":
			r.file("/usr/local/"+rest, library)
		case filepath.IsAbs(library):
			r.file("/usr"+strings.TrimPrefix(library, "/usr"), library)
		}
	}
}

// output ignores a status, since ldd fails on a static program.
func (r *rootFS) output(program string, args ...string) string {
	output, _ := exec.Command(program, args...).Output() //nolint:noctx // it ends at once
	return string(output)
}
