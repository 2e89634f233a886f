package fault

import (
	"fmt"
	"strings"
	"unicode"
)

// Command returns a command line that runs Berth.
func Command(words ...string) []string { return append([]string{"berth"}, words...) }

// Quote returns words as a shell would have to be given them.
func Quote(words ...string) string {
	special := func(r rune) bool {
		return r > unicode.MaxASCII ||
			!unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_@%+=:,./-", r)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.ContainsFunc(word, special) {
			quoted[i] = fmt.Sprintf("'%s'", strings.ReplaceAll(word, "'", `'\''`))
		}
	}
	return strings.Join(quoted, " ")
}
