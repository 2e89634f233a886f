package gitfile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MaxIncludeDepth is git's own limit on files that include other files.
const MaxIncludeDepth = 10

// maxUserFiles bounds the work for files that include each other many times.
const maxUserFiles = 100

// An Environment says where the user's git finds its settings.
type Environment struct {
	Home     string
	Configs  []string // the system's and the user's files, in the order that git reads them
	Excludes string   // the user's ignore file, unless a setting names another
}

// EnvironmentOf reads the variables that git would.
func EnvironmentOf(getenv func(string) string) Environment {
	env := Environment{Home: getenv("HOME")}
	if !slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(getenv("GIT_CONFIG_NOSYSTEM"))) {
		env.Configs = append(env.Configs, cmp.Or(getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
	}

	folder := cmp.Or(getenv("XDG_CONFIG_HOME"), env.Home+"/.config")
	env.Excludes = folder + "/git/ignore"
	if global := getenv("GIT_CONFIG_GLOBAL"); global != "" {
		env.Configs = append(env.Configs, global)
	} else if env.Home != "" {
		env.Configs = append(env.Configs, folder+"/git/config", env.Home+"/.gitconfig")
	}
	env.Configs = slices.DeleteFunc(env.Configs, func(file string) bool { return !filepath.IsAbs(file) })
	return env
}

// Expand replaces the "~/" that a path in a setting may start with.
func (env Environment) Expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return env.Home + "/" + rest
	}
	return path
}

// Included returns the file that a setting of the given file includes, under whatever condition, or "".
func (env Environment) Included(file string, s Setting) string {
	if s.Key() != "include.path" && s.Key() != "includeif.path" || s.Value == "" {
		return ""
	}
	dir, _ := filepath.Split(file)
	return From(dir, env.Expand(s.Value))
}

// User returns the user.name and user.email that git would use in a folder. With no folder, they are those that
// it uses outside a repository.
func (env Environment) User(dir string) (name, email string) {
	r := env.settingsIn(dir)
	return r.name, r.email
}

func (env Environment) settingsIn(dir string) userReader {
	r := userReader{Environment: env}
	files := slices.Clone(env.Configs)
	if r.gitDir = FolderAround(dir); r.gitDir != "" {
		local := cmp.Or(PathIn(r.gitDir, "commondir"), r.gitDir) + "/config"
		files = append(files, local, r.gitDir+"/config.worktree")
		text, _ := ReadText(local)
		for s := range Settings(text) {
			if s.Key() == "remote.url" {
				r.remotes = append(r.remotes, s.Value)
			}
		}
	}

	for _, file := range files {
		r.read(file, 0)
	}
	return r
}

// FolderAround returns the git folder of the nearest working tree that holds dir, or "".
func FolderAround(dir string) string {
	for ; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir + "/.git"); err == nil {
			folder, _ := filepath.EvalSymlinks(FolderOf(dir))
			return folder
		}
	}
	return ""
}

type userReader struct {
	Environment
	gitDir      string
	remotes     []string
	filesRead   int
	name, email string

	excludesFile, objectFormat string
}

func (r *userReader) read(file string, depth int) {
	r.filesRead++
	if depth > MaxIncludeDepth || r.filesRead > maxUserFiles {
		return
	}

	text, _ := ReadText(file)
	for s := range Settings(text) {
		included := r.Included(file, s)
		switch {
		case s.Key() == "user.name" && s.Subsection == "":
			r.name = s.Value
		case s.Key() == "user.email" && s.Subsection == "":
			r.email = s.Value
		case s.Key() == "core.excludesfile":
			r.excludesFile = s.Value
		case s.Key() == "extensions.objectformat":
			r.objectFormat = s.Value
		case included != "" && (s.Section == "include" || r.holds(s.Subsection, file)):
			r.read(included, depth+1)
		}
	}
}

// holds reports whether the condition of an includeIf in the given file is true.
func (r *userReader) holds(condition, file string) bool {
	if pattern, ok := strings.CutPrefix(condition, "hasconfig:remote.*.url:"); ok {
		return slices.ContainsFunc(r.remotes, func(url string) bool { return matches(pattern, url) })
	}
	if r.gitDir == "" {
		return false
	}

	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	switch kind {
	case "onbranch":
		head, _ := ReadText(r.gitDir + "/HEAD")
		branch, ok := strings.CutPrefix(strings.TrimSpace(head), "ref: refs/heads/")
		return ok && matches(pattern, branch)
	case "gitdir":
		return matches(r.folderPattern(pattern, file), r.gitDir)
	case "gitdir/i":
		return matches(strings.ToLower(r.folderPattern(pattern, file)), strings.ToLower(r.gitDir))
	}
	return false
}

// folderPattern completes the pattern of a gitdir condition, so that it can match a real path.
func (r *userReader) folderPattern(pattern, file string) string {
	switch {
	case strings.HasPrefix(pattern, "~/"):
		home, _ := filepath.EvalSymlinks(r.Home)
		return home + pattern[1:]
	case strings.HasPrefix(pattern, "./"):
		real, _ := filepath.EvalSymlinks(file)
		return filepath.Dir(real) + pattern[1:]
	case !strings.HasPrefix(pattern, "/"):
		return "**/" + pattern
	}
	return pattern
}

// matches applies a pattern in which "*" stays within one part of a path and "**" does not.
func matches(pattern, text string) bool {
	const longest = 4 << 10
	if len(pattern) > longest {
		return false
	}
	glob, err := compileGlob(pattern)
	return err == nil && glob.MatchString(bytewise(text))
}
