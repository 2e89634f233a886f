package tui

import (
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"berth/onboard/prose"

	"github.com/stretchr/testify/require"
)

func TestCleanKeepsTextAndDropsWhatCommandsATerminal(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"lines and tabs":             {"a\tb\n\nc\n", "a\tb\n\nc\n"},
		"any script":                 {"Ünï 日本語 שלום “q” ✜ 👩\u200d💻", "Ünï 日本語 שלום “q” ✜ 👩\u200d💻"},
		"colour":                     {"\x1b[1;31mred\x1b[0m", "red"},
		"a title":                    {"a\x1b]0;title\ab", "ab"},
		"the clipboard":              {"a\x1b]52;c;aGk=\x1b\\b", "ab"},
		"a link":                     {"\x1b]8;;http://localhost\x1b\\here\x1b]8;;\x1b\\", "here"},
		"an eight-bit sequence":      {"a\u009b2Jb", "a2Jb"},
		"writing over a line":        {"no\ryes\b\x7f\x00", "noyes"},
		"Windows line ends":          {"a\r\nb", "a\nb"},
		"reversed text":              {"a\u202eb\u2066c", "abc"},
		"bytes that are not UTF-8":   {"a\x9b\xffb", "a\ufffdb"},
		"a last escape":              {"a\x1b", "a"},
		"a sequence that never ends": {"a\x1b]0;title\nthe next line", "a\nthe next line"},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, Clean(c.text)) })
	}
}

func FuzzCleanLeavesOnlySafeText(f *testing.F) {
	for _, seed := range []string{"\x1b\x1b[0m[2J", "\xc2\x1b[0m\x9b", "\x1bP日本\x1b\\", "\x1b[é\x1b]é\u009c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		clean := Clean(text)
		require.True(t, utf8.ValidString(clean))
		require.False(t, strings.ContainsFunc(clean, prose.IsUnsafe))
		require.Equal(t, strings.Count(text, "\n"), strings.Count(clean, "\n"))
		require.Equal(t, clean, Clean(clean))
	})
}

func TestCleanLinesGivesTheSameWhereverTheWritesAreCut(t *testing.T) {
	const text = "é\x1b[31mone\n\x1b]0;title\atwo\n"
	for cut := range len(text) {
		var out strings.Builder
		w := CleanLines(&out)
		for _, part := range []string{text[:cut], text[cut:]} {
			n, err := io.WriteString(w, part)
			require.NoError(t, err)
			require.Equal(t, len(part), n)
		}
		require.Equal(t, "éone\ntwo\n", out.String(), "cut at %d", cut)
	}
}

func TestCleanLinesDoesNotHoardALineWithNoEnd(t *testing.T) {
	var out strings.Builder
	_, err := io.WriteString(CleanLines(&out), strings.Repeat("x", 100<<10))
	require.NoError(t, err)
	require.Equal(t, 100<<10, out.Len())
}
