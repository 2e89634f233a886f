// Package typo finds what a person meant to type.
package typo

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Near returns up to three names that are close to a mistyped one, the closest first.
func Near(typed string, names []string) []string {
	const longest = 200
	typed = strings.ToLower(typed[:min(len(typed), longest)])
	letters := utf8.RuneCountInString(typed)
	distances := map[string]int{}
	var near []string
	for _, name := range names {
		if len(name) > longest {
			continue
		}
		lower := strings.ToLower(name)
		distances[name] = levenshtein.ComputeDistance(typed, lower)
		if distances[name] <= max(2, letters/3) || letters > 2 && strings.Contains(lower, typed) {
			near = append(near, name)
		}
	}
	slices.SortStableFunc(near, func(a, b string) int { return distances[a] - distances[b] })
	return near[:min(len(near), 3)]
}
