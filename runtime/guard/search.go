package guard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"berth/fingerprint"
	"berth/runtime"
	"berth/runtime/gitfile"
)

// findings are the paths in the mounts that need a decision. Each list is sorted.
type findings struct {
	sockets     []string
	workTrees   []string // folders that have a .git
	gitFolders  []string // those with another name than .git
	toolFolders []string
	closed      []string // folders that could not be listed
}

// search looks at all of every mount, since a socket or a repository may be at any depth.
func search(ctx context.Context, mounts []fingerprint.Mount) (findings, error) {
	var found findings
	var mu sync.Mutex
	note := func(list *[]string, path string) {
		mu.Lock()
		defer mu.Unlock()
		*list = append(*list, path)
	}

	walk(ctx, hostPaths(mounts), func(dir string, entries []fs.DirEntry, err error) {
		if errors.Is(err, fs.ErrPermission) {
			note(&found.closed, dir)
		}
		for _, entry := range entries {
			name := entry.Name()
			switch {
			case entry.Type()&fs.ModeSocket != 0:
				note(&found.sockets, filepath.Join(dir, name))
			case strings.EqualFold(name, ".git"): // Some file systems ignore case.
				note(&found.workTrees, dir)
			case name == "HEAD" && filepath.Base(dir) != ".git" && isGitFolder(dir):
				note(&found.gitFolders, dir)
			case IsToolFolder(name) && !inDependency(mounts, dir):
				note(&found.toolFolders, filepath.Join(dir, name))
			}
		}
	})

	for _, list := range []*[]string{&found.sockets, &found.workTrees, &found.gitFolders, &found.toolFolders} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return found, context.Cause(ctx)
}

// inDependency looks only below the mounts: a package that is mounted by itself is a project like any other.
func inDependency(mounts []fingerprint.Mount, dir string) bool {
	return !slices.ContainsFunc(mounts, func(m fingerprint.Mount) bool {
		below := strings.TrimPrefix(dir, m.Host) + "/"
		return runtime.Within(dir, m.Host) && !slices.ContainsFunc(dependencyFolders[:], func(name string) bool {
			return strings.Contains(below, "/"+name+"/")
		})
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isGitFolder(dir string) bool {
	return gitfile.IsFolder(func(name string) bool { return exists(dir + "/" + name) })
}

// walk gives visit the entries of every folder at or below the roots, a batch at a time and from several
// goroutines. It follows no link, and holds only the names of the folders that it has yet to enter.
func walk(ctx context.Context, roots []string, visit func(dir string, entries []fs.DirEntry, err error)) {
	var group errgroup.Group
	group.SetLimit(min(goruntime.GOMAXPROCS(0), 8))

	var enter func(dir string)
	enter = func(dir string) {
		for _, name := range readFolder(ctx, dir, visit) {
			below := filepath.Join(dir, name)
			if !group.TryGo(func() error { enter(below); return nil }) {
				enter(below)
			}
		}
	}
	for _, root := range roots {
		enter(root)
	}
	_ = group.Wait() // No goroutine returns an error.
}

// readFolder returns the names of the folders in dir.
func readFolder(ctx context.Context, dir string, visit func(string, []fs.DirEntry, error)) (folders []string) {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		visit(dir, nil, err)
		return nil
	}
	defer file.Close()

	for err == nil && ctx.Err() == nil {
		var entries []fs.DirEntry
		if entries, err = file.ReadDir(1024); len(entries) > 0 {
			visit(dir, entries, nil)
		}
		for _, entry := range entries {
			if entry.IsDir() {
				folders = append(folders, entry.Name())
			}
		}
	}
	return folders
}

// Shown returns each path at or below the roots where one of the files can be read, with the file that it is.
// The roots are real paths. The files may be named through links, and may have hard links.
func Shown(ctx context.Context, roots, files []string) map[string]string {
	shown := map[string]string{}
	linked := map[string]fs.FileInfo{}
	for _, file := range files {
		real, err := filepath.EvalSymlinks(file)
		info, statErr := os.Stat(real)
		if err != nil || statErr != nil || !info.Mode().IsRegular() {
			continue
		}
		for _, root := range roots {
			if below, ok := placeBelow(real, root); ok {
				shown[filepath.Join(root, below)] = file
			}
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Nlink > 1 {
			linked[file] = info
		}
	}
	if len(linked) == 0 {
		return shown
	}

	var mu sync.Mutex
	walk(ctx, roots, func(dir string, entries []fs.DirEntry, _ error) {
		for _, entry := range entries {
			info, err := entry.Info()
			for file, wanted := range linked {
				if err == nil && os.SameFile(info, wanted) {
					mu.Lock()
					shown[filepath.Join(dir, entry.Name())] = file
					mu.Unlock()
				}
			}
		}
	})
	return shown
}

// placeBelow returns where an absolute path lies in root. It compares files and not their names, so it also knows a
// root that is spelled in another case, or that the host has mounted a second time.
func placeBelow(path, root string) (relative string, ok bool) {
	wanted, err := os.Stat(root)
	for above := path; err == nil; above = filepath.Dir(above) {
		if info, err := os.Stat(above); err == nil && os.SameFile(info, wanted) {
			relative, err = filepath.Rel(above, path)
			return relative, err == nil
		}
		if above == filepath.Dir(above) {
			break
		}
	}
	return "", false
}
