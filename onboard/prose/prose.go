// Package prose words lists, counts and durations for people, and makes untrusted text safe to show them.
package prose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// List joins words as a sentence would.
func List[T ~string](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}

// ShortList is List for items that may be too many for a message. It names the first few, and counts the rest.
func ShortList(items []string, most int) string {
	if len(items) <= most {
		return List(items)
	}
	return List(append(slices.Clone(items[:most]), fmt.Sprint(len(items)-most, " more")))
}

// Number writes a count with a comma between its thousands.
func Number(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}

// Count writes a number and a noun whose plural ends in s, as in "1 file" and "1,200 files".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(int64(n)) + " " + noun
}

// Millis writes a number of milliseconds, as in "250 ms" and "1m2.5s".
func Millis(millis int64) string {
	if millis < 1000 {
		return fmt.Sprint(millis, " ms")
	}
	return (time.Duration(millis) * time.Millisecond).Round(100 * time.Millisecond).String()
}

// IsUnsafe reports whether a character can command a terminal, or reorder the text that is shown around it.
func IsUnsafe(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

// Escape spells out each unsafe character as JSON would, as in \u001b.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if IsUnsafe(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
