package runtime

import (
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// gitSettings are those of a repository that a guard must know. Every value counts,
// whatever overrides it and whatever condition it is included under.
type gitSettings struct {
	hooks    []string
	worktree string
	reftable bool
}

// read seals a config file and all that it includes. The host's git is not asked, since there may be none yet.
func (s *gitSettings) read(g *gitGuard, file string, depth int) {
	for key, value := range gitEntries(g.sealFile(file, "")) {
		if rest, ok := strings.CutPrefix(value, "~/"); ok {
			value = os.Getenv("HOME") + "/" + rest
		}
		switch {
		case value == "":
		case key == "core.hookspath":
			s.hooks = append(s.hooks, value)
		case key == "extensions.refstorage":
			s.reftable = value == "reftable"
		case key == "core.worktree":
			s.worktree = value
		case (key == "include.path" || key == "includeif.path") && depth < gitIncludeDepth:
			dir, _ := filepath.Split(file)
			s.read(g, from(dir, value), depth+1)
		}
	}
}

// gitEntries yields each "section.key" of a config file, in lower case and without its subsection, and its value.
func gitEntries(text string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		if text == "" {
			return
		}
		header := regexp.MustCompile(`^\[([\w.-]+)(?:\s+"(?:[^"\\\n]|\\.)*")?\]`)
		name := regexp.MustCompile(`^([A-Za-z][\w-]*)[ \t]*=`)
		section, rest := "", strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
		for rest != "" {
			rest = strings.TrimLeft(rest, " \t\r\n")
			if match := header.FindStringSubmatch(rest); match != nil {
				section, rest = match[1], rest[len(match[0]):]
			} else if match := name.FindStringSubmatch(rest); match != nil {
				var value string
				if value, rest = gitValue(rest[len(match[0]):]); !yield(strings.ToLower(section+"."+match[1]), value) {
					return
				}
			} else {
				_, rest, _ = strings.Cut(rest, "\n")
			}
		}
	}
}

// gitValue reads a value to the end of its line, which a backslash puts off.
func gitValue(text string) (value, rest string) {
	var read []byte
	quoted, kept := false, 0 // spaces count only if something follows them
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n' || !quoted && (c == '#' || c == ';'):
			_, rest, _ = strings.Cut(text[i:], "\n")
			return string(read[:kept]), rest
		case !quoted && (c == ' ' || c == '\t'):
			if len(read) > 0 {
				read = append(read, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			if i++; text[i] != '\n' {
				read = append(read, strings.NewReplacer("n", "\n", "t", "\t", "b", "\b").Replace(text[i:i+1])...)
			}
		default:
			read = append(read, c)
		}
		kept = len(read)
	}
	return string(read[:kept]), ""
}
