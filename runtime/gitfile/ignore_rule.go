package gitfile

import (
	"regexp"
	"strings"
)

// An ignoreRule is one line of an ignore file.
type ignoreRule struct {
	below       string // the folder that it applies in, with a final slash
	pattern     *regexp.Regexp
	anchored    bool // the pattern is for the whole path below that folder, and not for the last name
	negated     bool
	onlyFolders bool
}

func (r ignoreRule) matches(path string, isDir bool) bool {
	name, inside := strings.CutPrefix(path, r.below)
	if !r.anchored {
		name = name[strings.LastIndex(name, "/")+1:]
	}
	return inside && (isDir || !r.onlyFolders) && r.pattern.MatchString(bytewise(name))
}

// parseIgnoreRule returns false for a blank line, a comment, and a malformed pattern, which in git matches nothing.
func parseIgnoreRule(line, dir string) (r ignoreRule, ok bool) {
	glob := strings.TrimRight(line, " ")
	if backslashes := len(glob) - len(strings.TrimRight(glob, `\`)); backslashes%2 == 1 && glob != line {
		glob += " "
	}
	if glob == "" || glob[0] == '#' {
		return r, false
	}

	glob, r.negated = strings.CutPrefix(glob, "!")
	glob, r.onlyFolders = strings.CutSuffix(glob, "/")
	r.below, r.anchored = strings.TrimSuffix(dir, "/")+"/", strings.Contains(glob, "/")

	var err error
	r.pattern, err = compileGlob(strings.TrimPrefix(glob, "/"))
	return r, err == nil
}
