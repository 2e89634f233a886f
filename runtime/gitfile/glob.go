package gitfile

import (
	"regexp"
	"strings"
	"unicode"
)

// compileGlob returns the expression that matches a bytewise text as git's wildmatch does.
func compileGlob(glob string) (*regexp.Regexp, error) {
	return regexp.Compile("(?s)^" + globExpression(bytewise(glob)) + "$")
}

// bytewise makes each byte a character, because git matches bytes.
func bytewise(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return text
	}
	characters := make([]rune, len(text))
	for i := range characters {
		characters[i] = rune(text[i])
	}
	return string(characters)
}

// globExpression turns a glob into a regular expression.
func globExpression(glob string) string {
	const nothing = `[^\s\S]`
	var out strings.Builder
	for i := 0; i < len(glob); i++ {
		switch glob[i] {
		case '*':
			rest := strings.TrimLeft(glob[i:], "*")
			crosses := len(glob)-len(rest) > i+1 && (i == 0 || glob[i-1] == '/')
			switch {
			case crosses && rest == "":
				out.WriteString(".*")
			case crosses && rest[0] == '/':
				out.WriteString("(?:.*/)?")
				rest = rest[1:]
			default:
				out.WriteString("[^/]*")
			}
			i = len(glob) - len(rest) - 1
		case '?':
			out.WriteString("[^/]")
		case '[':
			class, length := classExpression(glob[i:])
			if length == 0 {
				return nothing
			}
			out.WriteString(class)
			i += length - 1
		case '\\':
			if i++; i == len(glob) {
				return nothing
			}
			fallthrough
		default:
			out.WriteString(regexp.QuoteMeta(glob[i : i+1]))
		}
	}
	return out.String()
}

// classExpression translates the class that a glob starts with, and returns its length there, or 0 if it never closes.
func classExpression(glob string) (class string, length int) {
	class, first := "[", 1
	if strings.HasPrefix(glob, "[!") || strings.HasPrefix(glob, "[^") {
		class, first = "[^/", 2
	}
	for i := first; i < len(glob); i++ {
		named, _, closed := strings.Cut(glob[i:], ":]")
		switch {
		case glob[i] == ']' && i > first:
			return class + "]", i + 1
		case closed && strings.HasPrefix(named, "[:"):
			class += named + ":]"
			i += len(named) + 1
		case glob[i] == '-' && i == first:
			class += `\-`
		case glob[i] == '\\' && i+1 < len(glob):
			i++
			fallthrough
		default:
			class += regexp.QuoteMeta(glob[i : i+1])
		}
	}
	return "", 0
}
