package runtime

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"berth/fingerprint"
)

// The limits on the search for repositories. It goes level by level, so the nearest are found first.
const (
	gitSearchDepth   = 3
	gitSearchEntries = 50_000
	gitModuleDepth   = 12 // of a submodule's name, which is its path
	gitIncludeDepth  = 10 // git's own limit
)

// GuardGit returns mounts, parents first, with those added that keep a sandbox from changing
// what the host's git would run: each repository's hooks and config are read-only, and each
// folder on the way to them is a mount point, which cannot be renamed. Only what exists can
// be bound, so it makes what is missing, with content that changes nothing.
func GuardGit(mounts []fingerprint.Mount) ([]fingerprint.Mount, error) {
	return guardGit(fence{mounts: mounts})
}

// CheckGit returns the refusal that GuardGit would, and makes nothing.
func CheckGit(mounts []fingerprint.Mount) error {
	_, err := guardGit(fence{mounts: mounts, dry: true})
	return err
}

func guardGit(f fence) ([]fingerprint.Mount, error) {
	f.sealed = map[string]bool{}
	g := &gitGuard{fence: f, seen: map[[2]string]bool{}}
	for _, m := range f.mounts {
		if m.Writable {
			g.searchAbove(m.Host)
			g.searchBelow(m.Host)
		}
	}
	return g.binds()
}

// A gitGuard knows where git looks for programs to run.
type gitGuard struct {
	fence
	seen map[[2]string]bool
}

// once reports whether this is the first time that a pair comes up. Paths may lead in a circle.
func (g *gitGuard) once(a, b string) bool {
	seen := g.seen[[2]string{a, b}]
	g.seen[[2]string{a, b}] = true
	return !seen && g.err == nil
}

// searchAbove finds the repository that a mount is a part of, whose hooks may lie in that part.
func (g *gitGuard) searchAbove(dir string) {
	for dir != "/" {
		if dir = filepath.Dir(dir); exists(dir + "/.git") {
			g.worktree(dir)
			return
		}
	}
}

func (g *gitGuard) searchBelow(top string) {
	level, budget := []string{top}, gitSearchEntries
	for depth := 0; depth <= gitSearchDepth && len(level) > 0; depth++ {
		var next []string
		for _, dir := range level {
			g.demandAccess(dir)
			if exists(dir + "/.git") {
				g.worktree(dir)
			} else if isGitDir(dir) {
				g.repository(dir, "")
				continue
			}
			if depth < gitSearchDepth && budget > 0 {
				entries := g.list(dir, budget)
				budget -= len(entries)
				for _, entry := range entries {
					if entry.IsDir() && entry.Name() != ".git" && entry.Name() != "node_modules" {
						next = append(next, filepath.Join(dir, entry.Name()))
					}
				}
			}
		}
		level = next
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// isGitDir knows one that was guarded before by what the sandbox could not remove from it.
func isGitDir(dir string) bool {
	return filepath.Base(dir) == ".git" || exists(dir+"/commondir") && exists(dir+"/config.worktree") ||
		exists(dir+"/HEAD") && exists(dir+"/objects") && exists(dir+"/refs")
}

// worktree guards the .git of a folder, which is the repository or a file that names it.
func (g *gitGuard) worktree(top string) {
	dotGit := g.pin(top + "/.git")
	if info, err := os.Stat(dotGit); err == nil && info.IsDir() {
		g.repository(dotGit, top)
	} else if target, ok := strings.CutPrefix(g.sealFile(dotGit, ""), "gitdir: "); ok {
		g.repository(g.pin(from(top, strings.TrimRight(target, "\r\n"))), top)
	}
}

// repository guards a git folder. top is its working tree, if one is known.
func (g *gitGuard) repository(dir, top string) {
	if dir == "" || !g.once(dir, top) {
		return
	}
	if !exists(dir+"/commondir") && g.open(dir) {
		g.admitCommondir(dir, top)
	}
	// The file sends git to another folder's config and hooks. Ours names this one.
	common := g.pin(from(dir, strings.TrimRight(g.sealFile(dir+"/commondir", "./\n"), "\r\n")))
	if common == "" {
		return
	}
	var settings gitSettings
	for _, file := range append(userGitConfigs(), common+"/config", dir+"/config.worktree") {
		settings.read(g, file, 0)
	}
	g.hooks(common + "/hooks")
	if top == "" && settings.worktree != "" && exists(from(dir, settings.worktree)+"/.git") {
		g.worktree(g.pin(from(dir, settings.worktree))) // a submodule, however deep
	}
	for _, path := range settings.hooks {
		if top != "" {
			g.hooks(from(top, path))
		} else if filepath.IsAbs(path) || common == dir && settings.worktree == "" {
			g.hooks(from(dir, path))
		}
	}
	if common != dir {
		g.repository(common, "")
	} else if g.open(dir) && len(g.folders(dir+"/modules")) == 0 {
		g.sealFolder(dir + "/modules") // a first `git submodule update` takes over what it finds there
	}
	for _, linked := range g.folders(dir + "/worktrees") {
		if exists(linked + "/commondir") {
			g.repository(linked, "")
		}
	}
	g.modules(dir+"/modules", 0)
}

// admitCommondir refuses a repository in which that file would change what the host's git does.
func (g *gitGuard) admitCommondir(dir, top string) {
	var own gitSettings
	switch own.read(g, dir+"/config", 0); {
	case own.reftable: // git would lock the one table twice
		g.refuse(dir, "keeps its refs in a reftable", "convert it with `git refs migrate --ref-format=files`")
	case own.worktree != "" && !strings.Contains(dir, "/modules/") && g.pin(from(dir, own.worktree)) != top:
		// git would take the working tree from where it is run, which is right for a submodule alone.
		g.refuse(dir+"/config", "sets core.worktree to another folder", "unset core.worktree")
	}
}

func (g *gitGuard) modules(dir string, depth int) {
	for _, module := range g.folders(dir) {
		if g.demandAccess(module); isGitDir(module) {
			g.repository(module, "")
		} else if depth < gitModuleDepth {
			g.modules(module, depth+1)
		}
	}
}

// folders lists those in a folder of git's own that the sandbox could change.
func (g *gitGuard) folders(dir string) (folders []string) {
	if !g.open(dir) || !exists(dir) || g.pin(dir) != dir {
		return nil
	}
	for _, entry := range g.list(dir, maxGuardBinds) {
		if path := filepath.Join(dir, entry.Name()); !entry.Type().IsRegular() && g.pin(path) == path {
			folders = append(folders, path)
		}
	}
	return folders
}

// hooks seals a folder of hooks, and the scripts that its links lead to.
func (g *gitGuard) hooks(dir string) {
	if dir = g.sealFolder(dir); dir == "" || !g.once(dir, "hooks") {
		return
	}
	for _, entry := range g.list(dir, maxGuardBinds) {
		if entry.Type()&os.ModeSymlink != 0 {
			g.seal(filepath.Join(dir, entry.Name()), new(""))
		}
	}
}

// from is filepath.Join, but leaves ".." to be resolved after any link before it, as the kernel does.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// userGitConfigs may set core.hooksPath for every repository.
func userGitConfigs() []string {
	files := []string{"/etc/gitconfig", os.Getenv("HOME") + "/.gitconfig", os.Getenv("HOME") + "/.config/git/config", os.Getenv("XDG_CONFIG_HOME") + "/git/config"}
	return slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) || !exists(file) })
}
