package messaging

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Split cuts text into parts of at most limit, where each character counts as
// weight says. It cuts after a line or a word if one ends in the last half of a
// part. Only parts that are all space, which no service takes, are left out.
func Split(text string, limit int, weight func(rune) int) (parts []string) {
	for text != "" {
		end, afterLine, afterWord, size := len(text), 0, 0, 0
		for i, r := range text {
			if size += weight(r); size > limit && i > 0 {
				end = i
				break
			}
			if size > limit/2 && r == '\n' {
				afterLine = i + 1
			} else if size > limit/2 && unicode.IsSpace(r) {
				afterWord = i + utf8.RuneLen(r)
			}
		}
		switch {
		case end == len(text):
		case afterLine > 0:
			end = afterLine
		case afterWord > 0:
			end = afterWord
		}
		if strings.TrimSpace(text[:end]) != "" {
			parts = append(parts, text[:end])
		}
		text = text[end:]
	}
	return parts
}
