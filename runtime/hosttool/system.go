// Package hosttool decides what a sandbox without an image needs of this machine to run its programs: the settings
// in /etc that they link to, and the installations that lie outside the system's folders. It leaves out all logins.
package hosttool

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"berth/runtime"
)

// SystemFolders returns the folders that every such sandbox sees. All but /usr are links on most systems.
func SystemFolders() []string {
	return []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}
}

// InSystem reports whether a clean absolute path lies in one of the SystemFolders.
func InSystem(path string) bool { return withinAny(path, SystemFolders()) }

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return runtime.Within(path, dir) })
}

// LinkedSettings returns copies of the files in root's etc that packages in its usr link to. It leaves out the paths
// in shown, which the sandbox has already, and each file that is not for every user or that holds a credential.
func LinkedSettings(root string, shown []string) []File {
	etc := filepath.Join(root, "etc")
	var targets []string
	for _, dir := range packageFolders(root) {
		targets = append(targets, linkTargets(dir, maxLinkDepth)...)
	}
	slices.Sort(targets)

	c := copier{root: etc, publicOnly: true, seen: map[string]bool{}}
	for _, path := range shown {
		c.seen[path] = true
	}
	for _, target := range slices.Compact(targets) {
		if target != etc && runtime.Within(target, etc) && !withinAny(target, shown) {
			c.add(target)
		}
	}
	return c.files
}

// SystemLogins returns the global settings of npm and pip in root's usr that hold a credential, to be covered.
func SystemLogins(root string) (logins []string) {
	for _, name := range strings.Fields(`etc/npmrc local/etc/npmrc lib/node_modules/npm/npmrc
		local/lib/node_modules/npm/npmrc pip.conf local/pip.conf`) {
		path, _ := filepath.EvalSymlinks(filepath.Join(root, "usr", name))
		text, _ := os.ReadFile(path) // What Berth cannot read, a sandbox cannot.
		if runtime.Within(path, filepath.Join(root, "usr")) && holdsCredential(string(text)) {
			logins = append(logins, path)
		}
	}
	slices.Sort(logins)
	return slices.Compact(logins)
}

// packageFolders returns the folders of the packages that have settings. A search of all /usr would take longer than
// the rest of a start, so this relies on how distributions name things: /usr/share/maven goes with /etc/maven, and
// /usr/lib/jvm/java-17-openjdk-amd64 with /etc/java-17-openjdk or /etc/java.
func packageFolders(root string) (folders []string) {
	configured := map[string]bool{}
	for _, entry := range readDir(filepath.Join(root, "etc")) {
		configured[stem(entry.Name())] = true
	}

	for _, parent := range strings.Fields("lib lib64 share local local/lib local/share lib/jvm lib64/jvm") {
		dir := filepath.Join(root, "usr", parent)
		for _, entry := range readDir(dir) {
			if entry.IsDir() && (configured[stem(entry.Name())] || filepath.Base(dir) == "jvm") {
				folders = append(folders, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return folders
}

// stem returns a package's name without its version or variant. One letter is no stem: x86_64 is not X11.
func stem(name string) string {
	if end := strings.IndexAny(name, "0123456789-_."); end > 1 {
		name = name[:end]
	}
	return strings.ToLower(name)
}

// maxLinkDepth reaches a JDK's conf/security/policy/unlimited.
const maxLinkDepth = 5

// linkTargets returns where the links of a package lead. It enters only the subfolders that hold settings.
func linkTargets(dir string, depth int) (targets []string) {
	inSettings := strings.Contains(dir+"/", "/conf/") || isSettingsFolder(filepath.Base(dir))
	leadToSettings := []string{"bin", "lib", "jre", "jfr", "security", "management", "web2c"}
	for _, entry := range readDir(dir) {
		name := entry.Name()
		switch {
		case strings.Contains(name, ".so"), strings.HasSuffix(name, ".jar"): // a library's many links
		case entry.Type() == os.ModeSymlink:
			if target, err := linkTarget(filepath.Join(dir, name)); err == nil {
				targets = append(targets, target)
			}
		case !entry.IsDir() || depth == 1:
		case inSettings || isSettingsFolder(name) || slices.Contains(leadToSettings, name):
			targets = append(targets, linkTargets(filepath.Join(dir, name), depth-1)...)
		}
	}
	return targets
}

func isSettingsFolder(name string) bool { return name == "etc" || name == "conf" || name == "config" }

// linkTarget returns the absolute path that a link names.
func linkTarget(link string) (string, error) {
	target, err := os.Readlink(link)
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(link), target)
	}
	return filepath.Clean(target), err
}

// readDir takes a folder that cannot be read for an empty one, since the sandbox could not read it either.
func readDir(dir string) []os.DirEntry {
	entries, _ := os.ReadDir(dir)
	return entries
}
