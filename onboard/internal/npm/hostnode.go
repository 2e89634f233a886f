package npm

import (
	"archive/tar"
	"context"
	"debug/elf"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"berth/runtime"
	"berth/runtime/hosttool"
	"berth/runtime/link"
)

// A HostNode is a Node of the user's that a sandbox cannot see, and so gets a
// copy of. The zero value is none.
type HostNode struct {
	program   string
	npm       string   // its folder
	libraries []string // relative to the program's prefix
}

// FindNode makes sure that a bubblewrap sandbox can have a fitting Node: the
// system's, a copy of one on the user's PATH, or the pinned one.
func FindNode(getenv func(string) string, least string) (HostNode, error) {
	// The sandbox follows no link that leads out of the system's folders.
	visible := func(name string) []string {
		return slices.DeleteFunc(hosttool.OnPath(runtime.DefaultPath, name),
			func(path string) bool { return !isSystemPath(prefixOf(path)) })
	}
	if own := visible("node"); len(own) > 0 && len(visible("npm")) > 0 && fits(versionOf(own[0]), least) {
		return HostNode{}, nil
	}
	for _, program := range hosttool.OnPath(getenv("PATH"), "node") {
		// What is on PATH may be a version manager's script, so Node is asked where it is.
		if facts := parseFacts(ask(getenv, program, "-p", describeNode)); fits(facts.Version, least) {
			if node, movable := examine(facts.Path, getenv("PATH")); movable {
				return node, nil
			}
		}
	}
	if build, exists := pinnedFor(goruntime.GOARCH, least); exists && isFile(build.loader) {
		return HostNode{}, nil
	}
	return HostNode{}, errorOfKind(ErrNoNode, "this agent needs %s, in /usr or on PATH", wanted(least))
}

// Fits reports whether a node program has at least a version.
func Fits(program, least string) bool { return fits(versionOf(program), least) }

func versionOf(program string) string {
	return strings.TrimSpace(ask(func(string) string { return "" }, program, "--version"))
}

// ask runs a node with just what a version manager needs, and outside any project.
func ask(getenv func(string) string, program string, args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", hosttool.ManagerVariables(getenv), time.Second
	output := &link.Capture{Limit: 16 << 10}
	cmd.Stdout = output
	_ = cmd.Run()
	return output.String()
}

// isSystemPath reports whether a bubblewrap sandbox sees a path.
func isSystemPath(path string) bool {
	return path == "/" || hosttool.InSystem(path)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// examine finds what goes with a node, and whether it would work in another place.
func examine(program, search string) (node HostNode, movable bool) {
	node.program = program
	folders := []string{filepath.Join(prefixOf(program), npmDir)}
	for _, npm := range hosttool.OnPath(search, "npm") {
		folders = append(folders, prefixOf(npm))
	}
	at := slices.IndexFunc(folders, func(dir string) bool { return isFile(dir + "/bin/npm-cli.js") })
	if at < 0 {
		return node, false
	}
	node.npm, _ = filepath.EvalSymlinks(folders[at])
	movable = node.addLibraries(program, nil)
	return node, movable
}

// addLibraries follows a file's needs through its own search path and its
// loader's. What is in neither is the system's, which the sandbox has.
func (n *HostNode) addLibraries(path string, inherited []string) (movable bool) {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			if loader, _ := io.ReadAll(segment.Open()); !isSystemPath(string(loader)) {
				return false
			}
		}
	}
	old, _ := file.DynString(elf.DT_RPATH)
	current, _ := file.DynString(elf.DT_RUNPATH)
	// A folder keeps its mark, which tells one that moves with the file from a fixed one.
	const moves = "$ORIGIN"
	origin := moves + filepath.Dir(path)
	own := strings.NewReplacer("${ORIGIN}", origin, moves, origin).Replace(strings.Join(append(old, current...), ":"))
	search := append(filepath.SplitList(own), inherited...)
	needed, _ := file.ImportedLibraries()
	for _, name := range needed {
		at := slices.IndexFunc(search, func(dir string) bool {
			return isFile(filepath.Join(strings.TrimPrefix(dir, moves), name))
		})
		if at < 0 {
			continue
		}
		dir, relative := strings.CutPrefix(search[at], moves)
		library := filepath.Join(dir, name)
		inPrefix, _ := filepath.Rel(prefixOf(n.program), library)
		switch {
		case !relative && isSystemPath(library), slices.Contains(n.libraries, inPrefix):
		case !relative || !filepath.IsLocal(inPrefix):
			return false
		default:
			if n.libraries = append(n.libraries, inPrefix); !n.addLibraries(library, search) {
				return false
			}
		}
	}
	return true
}

// pack takes nothing else of the prefix, which may be a whole conda environment.
func (n HostNode) pack(archive *tar.Writer) error {
	if err := copyFile(archive, "bin/node", n.program); err != nil {
		return err
	}
	for _, name := range n.libraries {
		if err := copyFile(archive, name, filepath.Join(prefixOf(n.program), name)); err != nil {
			return err
		}
	}
	return fs.WalkDir(os.DirFS(n.npm), ".", func(name string, entry fs.DirEntry, err error) error {
		// An npmrc is about the host, and may hold a token.
		if err != nil || !entry.Type().IsRegular() || strings.HasSuffix(name, "npmrc") {
			return err
		}
		return copyFile(archive, npmDir+"/"+name, filepath.Join(n.npm, name))
	})
}

func copyFile(archive *tar.Writer, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return addFile(archive, name, int64(info.Mode().Perm()), info.Size(), file)
}
