package transfer

import (
	"errors"
	"runtime"
	"strings"
	"unicode"
)

// ErrGit refuses what would make this machine's git obey the sandbox.
var ErrGit = errors.New("git on this machine would run the sandbox's hooks and use its config; " +
	"--trust-git copies it anyway")

// isDotGit reports whether some file system takes a name for ".git".
func isDotGit(name string) bool {
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) { // which HFS+ ignores
			return -1
		}
		return r
	}, strings.TrimRight(name, ". "))
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, "git~1")
}

// commandsGit reports whether a new entry would put folders that exist, or part of
// their repository, under a config of the stream's. A HEAD is what makes git take
// any folder for a bare repository.
func (f folder) commandsGit(name string) bool {
	if isDotGit(name) {
		return f.inRepository || !f.fresh
	}
	return (f.inRepository || !f.fresh) && (name == "HEAD" ||
		runtime.GOOS == "darwin" && strings.EqualFold(name, "HEAD"))
}
