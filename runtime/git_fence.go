package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"berth/fingerprint"
)

// The limits on a fence. A sandbox may have written all that it reads.
const (
	maxGuardBinds = 1200     // about 170 repositories
	maxGuardText  = 32 << 20 // of all files, each counting as a block at least
	maxGuardFile  = 1 << 20
	maxLinks      = 40
)

// A fence collects the paths in writable mounts that a sandbox must not replace or change.
// None of them leads through a link, so binding them shows nothing that the mounts do not.
// After its first refusal it does nothing more.
type fence struct {
	mounts []fingerprint.Mount
	sealed map[string]bool // false for a folder that is only pinned in its place
	dry    bool            // what is missing is only counted
	read   int
	err    error
}

func (f *fence) refuse(path, problem, fix string) {
	if f.err == nil {
		f.err = BadMount.Because(fmt.Errorf("git's hooks and config cannot be kept read-only: %q %s", path, problem)).
			WithFix(fix + "; or name the --mount without :rw, and add --recreate-sandbox")
	}
}

// holder returns the host path of a writable mount that has a path in it, or "".
func (f *fence) holder(path string) string {
	for _, m := range f.mounts {
		if m.Writable && Within(path, m.Host) {
			return m.Host
		}
	}
	return ""
}

// open reports whether a sandbox could change a path.
func (f *fence) open(path string) bool {
	for above := path; above != "/" && above != "."; above = filepath.Dir(above) {
		if f.sealed[above] {
			return false
		}
	}
	return f.holder(path) != ""
}

// pin returns the real path of what exists, or "". The way to it stays as it is from now on.
func (f *fence) pin(path string) string { return f.resolve(path, nil) }

// resolve follows a path as the kernel does, and pins each step. It has create make a step that is missing.
func (f *fence) resolve(path string, create func(path string, last bool)) string {
	at, steps, links := "/", strings.Split(path, "/"), 0
	for len(steps) > 0 && path != "" && f.err == nil {
		at, steps = filepath.Join(at, steps[0]), steps[1:]
		open := f.open(at)
		if open && create != nil && !exists(at) {
			create(at, len(steps) == 0)
		}
		info, err := os.Lstat(at)
		switch {
		case err != nil:
			return ""
		case info.Mode()&fs.ModeSymlink == 0:
			if open {
				f.demandAccess(at)
				f.add(at, false)
			}
		case open:
			f.refuse(at, "is a symbolic link, which the sandbox could point elsewhere", "see who made the link, and put what it should lead to in its place (for hooks, git has core.hooksPath)")
		default:
			target, err := os.Readlink(at)
			if links++; err != nil || links > maxLinks {
				return ""
			}
			at, steps = "/", append(strings.Split(from(filepath.Dir(at), target), "/"), steps...)
		}
	}
	if path == "" || f.err != nil {
		return ""
	}
	return at
}

func (f *fence) add(path string, sealed bool) {
	if f.sealed[path] = sealed; len(f.sealed) > maxGuardBinds {
		f.refuse(path, fmt.Sprintf("is past the limit of %d guarded paths", maxGuardBinds), "mount a folder with fewer repositories")
	}
}

// seal makes a path read-only, and returns its real path. One that is missing is made: a file with content, or else a folder.
func (f *fence) seal(path string, content *string) string {
	path = f.resolve(path, func(step string, last bool) {
		switch {
		case f.dry:
			f.add(step, last)
		case last:
			f.create(step, content)
		default:
			f.create(step, nil)
		}
	})
	if path == "" {
		return ""
	}
	for _, m := range f.mounts {
		if m.Writable && Within(m.Host, path) {
			f.refuse(m.Host, "holds them, and is itself mounted writable", "mount the repository in its place")
		}
	}
	if f.open(path) {
		f.add(path, true)
	}
	return path
}

func (f *fence) sealFolder(path string) string { return f.seal(path, nil) }

// sealFile returns a file's text too.
func (f *fence) sealFile(path, ifMissing string) string {
	path = f.seal(path, &ifMissing)
	info, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); f.holder(path) != "" && (!info.Mode().IsRegular() || ok && stat.Nlink > 1) {
		f.refuse(path, "is not a plain file with one name", "see who made or linked it, and put a plain copy in its place")
	}
	if !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "" // nor can the user's git read it
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxGuardFile+1))
	if len(text) > maxGuardFile {
		f.refuse(path, fmt.Sprintf("is longer than the limit of %d MiB", maxGuardFile>>20), "shorten it")
		return ""
	}
	if f.read += max(len(text), 4<<10); f.read > maxGuardText {
		f.refuse(path, fmt.Sprintf("is past the limit of %d MiB for all config files", maxGuardText>>20), "look for files that include each other")
		return ""
	}
	return string(text)
}

// create makes a folder or a file for the owner of the folder above it.
func (f *fence) create(path string, content *string) {
	top := f.holder(path)
	parent, err := os.Lstat(filepath.Dir(path))
	if err != nil || !parent.IsDir() {
		return
	}
	root, err := os.OpenRoot(top) // another sandbox on the same folder may be swapping in a link
	if err == nil {
		defer root.Close()
		name, _ := filepath.Rel(top, path)
		if content == nil {
			err = root.Mkdir(name, 0o755)
		} else {
			err = createWhole(root, name, *content)
		}
		if owner, ok := parent.Sys().(*syscall.Stat_t); ok && err == nil && os.Getuid() == 0 {
			_ = root.Lchown(name, int(owner.Uid), int(owner.Gid))
		}
	}
	// Where Berth may not write, the sandbox may not either, unless it can change the mode.
	if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.EROFS) && (!errors.Is(err, fs.ErrPermission) || isOwn(parent)) {
		f.refuse(path, fmt.Sprint("could not be made: ", err), "make its folder writable")
	}
}

// createWhole leaves no empty file at a kill: git dies of a commondir that is.
func createWhole(root *os.Root, name, content string) error {
	draft := name
	if content != "" {
		draft += ".berth"
		_ = root.Remove(draft)
	}
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil || content == "" {
		return cmp.Or(err, file.Close())
	}
	_, err = file.WriteString(content)
	if err = cmp.Or(err, file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, root.Remove(draft))
	}
	return root.Rename(draft, name)
}

func isOwn(info fs.FileInfo) bool {
	owner, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(owner.Uid) == os.Getuid()
}

// demandAccess refuses a folder that the sandbox could have shut to hide a repository, and could open again.
func (f *fence) demandAccess(dir string) {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o500 != 0o500 && isOwn(info) && os.Getuid() != 0 {
		f.refuse(dir, "cannot be searched", "give its owner access, with chmod u+rx")
	}
}

// list returns at most so many of a folder's entries.
func (f *fence) list(dir string, most int) []fs.DirEntry {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil || f.err != nil {
		_ = file.Close()
		return nil
	}
	defer file.Close()
	entries, _ := file.ReadDir(most)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

// binds returns the mounts, and each path of the fence wherever a writable one shows it.
func (f *fence) binds() ([]fingerprint.Mount, error) {
	if f.err != nil {
		return nil, f.err
	}
	all := slices.Clone(f.mounts)
	for path, sealed := range f.sealed {
		for _, m := range f.mounts {
			if !m.Writable || path == m.Host || !Within(path, m.Host) || !f.open(filepath.Dir(path)) {
				continue
			}
			guest := filepath.Join(m.Guest, strings.TrimPrefix(path, m.Host))
			hides := func(other fingerprint.Mount) bool { return Within(guest, other.Guest) && !Within(m.Guest, other.Guest) }
			if !slices.ContainsFunc(f.mounts, hides) {
				all = append(all, fingerprint.Mount{Host: path, Guest: guest, Writable: !sealed})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b fingerprint.Mount) int { return strings.Compare(a.Guest, b.Guest) })
	return all, nil
}
