package throwaway

import (
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"berth/runtime"
	"berth/runtime/gitfile"
	"berth/runtime/snapshot"
)

// maxGitFile is the size of the largest of git's own files that is rewritten.
const maxGitFile = 32 << 20

// A mover rewrites the links and git files of a folder for its new place, the workspace.
// The folder may be an agent's work, so nothing that it points to is ever brought along.
type mover struct {
	dir, named   string // with its links resolved, and as it was typed
	warn         func(string)
	repositories map[string]bool
	patterns     *gitPatterns
}

type gitPatterns struct{ hostPath, login, secret *regexp.Regexp }

func newGitPatterns() *gitPatterns {
	return &gitPatterns{
		hostPath: regexp.MustCompile(`(^|[\s=:!'"(,])(/[^/]|~[\w.-]*/|\.\./|file:/)`),
		login:    regexp.MustCompile(`(://)[^/\s]*@`),
		secret:   regexp.MustCompile(`^credential\.|(extraheader|pass|password|token|secret)$`),
	}
}

func (m *mover) rewrite(treePath string, e *snapshot.Entry, content io.Reader) (io.Reader, error) {
	file := strings.TrimPrefix(treePath, snapshot.Workspace+"/")
	if e.Kind == snapshot.Link {
		if target, ok := m.below(string(e.Target)); ok {
			relative, err := filepath.Rel(path.Dir(file), target)
			e.Target = snapshot.Text(relative)
			return content, err
		}
		return content, nil
	}
	edit := m.editorOf(file)
	if edit == nil {
		return content, nil
	}
	if e.Size > maxGitFile {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB for git's settings and logs", file,
			maxGitFile>>20)
	}
	if m.patterns == nil {
		m.patterns = newGitPatterns()
	}
	old, err := io.ReadAll(content)
	text := edit(path.Dir(file), string(old))
	e.Size = int64(len(text))
	if text == "" && path.Base(file) == ".git" {
		e.Kind, e.Mode = snapshot.Folder, 0o755 // git passes over an empty folder, and stops at an empty file
	}
	return strings.NewReader(text), err
}

// below returns where in the folder an absolute path of this machine is.
func (m *mover) below(host string) (string, bool) {
	for _, dir := range []string{m.dir, m.named} {
		if clean := filepath.Clean(host); filepath.IsAbs(host) && runtime.Within(clean, dir) {
			relative, err := filepath.Rel(dir, clean)
			return relative, err == nil
		}
	}
	return "", false
}

// moved returns a path as it reads inside, or "" if it leaves the folder. A relative one starts at from.
func (m *mover) moved(from, host string) string {
	if below, ok := m.below(host); ok {
		return path.Join(runtime.Workspace, below)
	}
	if !path.IsAbs(host) && filepath.IsLocal(path.Join(from, host)) {
		return host
	}
	return ""
}

// editorOf returns what rewrites a file, given its folder and its text, or nil if it is not git's.
func (m *mover) editorOf(file string) func(dir, text string) string {
	dir, name := path.Dir(file), path.Base(file)
	switch {
	case name == ".git":
		return m.gitFile
	case strings.HasSuffix("/"+file, "/objects/info/alternates") && m.isRepository(path.Dir(path.Dir(dir))):
		return m.alternates
	case (name == "gitdir" || name == "commondir") && m.isRepository(dir):
		return func(dir, text string) string { return m.moved(dir, strings.TrimRight(text, "\r\n")) + "\n" }
	case (name == "FETCH_HEAD" || name == "MERGE_MSG") && m.isRepository(dir):
		return m.notes
	case (strings.Contains(name, "config") || slices.Contains([]string{".inc", ".conf", ".cfg"}, path.Ext(name))) &&
		m.isRepository(dir):
		return m.config
	}
	for ; dir != "."; dir = path.Dir(dir) {
		if path.Base(dir) == "logs" && m.isRepository(path.Dir(dir)) {
			return m.notes
		}
	}
	return nil
}

// isRepository goes by what is in a folder, as git does: a bare one may have any name.
func (m *mover) isRepository(dir string) bool {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(m.dir, dir, name))
		return err == nil
	}
	if _, known := m.repositories[dir]; !known {
		m.repositories[dir] = path.Base(dir) == ".git" || has("HEAD") && (has("objects") || has("commondir"))
	}
	return m.repositories[dir]
}

// gitFile is for the .git of a linked worktree or a submodule.
func (m *mover) gitFile(dir, text string) string {
	repository, isPointer := gitfile.Pointer(text)
	if !isPointer {
		return text
	}
	if repository = m.moved(dir, repository); repository == "" {
		m.warn(path.Join(dir, ".git") + " leads to a repository outside the copy, so git will find none there: " +
			"copy a clone, or a folder that holds both")
		return ""
	}
	return "gitdir: " + repository + "\n"
}

func (m *mover) alternates(dir, text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if line = strings.Trim(line, "\"\r\n"); line == "" || line[0] == '#' {
			continue
		}
		if objects := m.moved(path.Dir(dir), line); objects != "" {
			kept.WriteString(objects + "\n")
		} else {
			m.warn(path.Dir(dir) + " borrows objects from outside the copy, which git will miss: `git repack -a` " +
				"brings them in")
		}
	}
	return kept.String()
}

// notes cuts each line of a reflog, or the like, where a path begins, since a path may have spaces.
func (m *mover) notes(_, text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		note := strings.IndexByte(line, '\t') + 1 // what is before it, git parses
		if at := m.patterns.hostPath.FindStringSubmatchIndex(line[note:]); at != nil {
			line = line[:note+at[3]] + "elsewhere\n"
		}
		kept.WriteString(m.patterns.login.ReplaceAllString(line, "$1"))
	}
	return kept.String()
}

// config keeps the settings that hold no secret and no path outside the folder, and no comment.
func (m *mover) config(dir, text string) string {
	var kept []gitfile.Setting
	p := m.patterns
	for s := range gitfile.Settings(text) {
		switch {
		case p.secret.MatchString(s.Key()) || p.hostPath.MatchString(s.Subsection) || p.login.MatchString(s.Subsection):
			continue
		case p.hostPath.MatchString(s.Value):
			if s.Value = m.movedSetting(dir, s.Key(), s.Value); s.Value == "" {
				continue
			}
		default:
			s.Value = p.login.ReplaceAllString(s.Value, "$1")
		}
		kept = append(kept, s)
	}
	return gitfile.FormatConfig(kept)
}

// movedSetting returns a value that is one path as it reads inside, or "".
func (m *mover) movedSetting(dir, key, value string) string {
	value = strings.TrimPrefix(value, "file://")
	fromRepository := key == "core.worktree" || key == "include.path" || key == "includeif.path"
	if !path.IsAbs(value) && (!fromRepository || strings.HasPrefix(value, "~")) {
		return ""
	}
	// A command's arguments may have more paths.
	inside := m.moved(dir, value)
	if inside != "" && (!path.IsAbs(inside) || !m.patterns.hostPath.MatchString(inside[1:])) {
		return inside
	}
	return ""
}
