package tape

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// How much of a difference is shown.
const (
	contextLines = 2
	changedLines = 8
	lineBytes    = 200
)

// diff returns the start of the first difference between two texts, as a unified diff.
func diff(recorded, replayed string) string {
	same := 0
	for same < min(len(recorded), len(replayed)) && recorded[same] == replayed[same] {
		same++
	}
	if !isText(recorded) || !isText(replayed) {
		return fmt.Sprintf("binary content, which differs from byte %d on\n", same)
	}
	start := strings.LastIndexByte(recorded[:same], '\n') + 1
	from := start
	for n := 0; n < contextLines && from > 0; n++ {
		from = strings.LastIndexByte(recorded[:from-1], '\n') + 1
	}
	was, now := firstLines(recorded[start:]), firstLines(replayed[start:])
	removed, added := rejoin(was, now)
	var out strings.Builder
	fmt.Fprintf(&out, "--- recorded\n+++ replayed\n@@ line %d @@\n", strings.Count(recorded[:start], "\n")+1)
	show := func(sign string, lines []string, column int) {
		for _, line := range lines[:min(len(lines), changedLines)] {
			text, ended := strings.CutSuffix(line, "\n")
			fmt.Fprintf(&out, "%s%s\n", sign, strings.ReplaceAll(clip(text, column), "\r", `\r`))
			if column = 0; !ended && strings.HasSuffix(recorded, "\n") != strings.HasSuffix(replayed, "\n") {
				out.WriteString("\\ no line end\n")
			}
		}
		if len(lines) > changedLines {
			out.WriteString(sign + "...\n")
		}
	}
	show(" ", firstLines(recorded[from:start]), 0)
	show("-", was[:removed], same-start)
	show("+", now[:added], same-start)
	show(" ", was[removed:min(len(was), removed+1)], 0)
	return out.String()
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

func firstLines(text string) (lines []string) {
	const enough = 100
	for line := range strings.Lines(text) {
		if lines = append(lines, line); len(lines) == enough {
			break
		}
	}
	return lines
}

// rejoin returns the fewest lines to skip on each side before the two agree again.
func rejoin(was, now []string) (removed, added int) {
	for skipped := 1; skipped < len(was)+len(now); skipped++ {
		for removed = max(0, skipped-len(now)+1); removed <= min(skipped, len(was)-1); removed++ {
			if was[removed] == now[skipped-removed] {
				return removed, skipped - removed
			}
		}
	}
	return len(was), len(now)
}

// clip shortens a long line to the part around a column.
func clip(line string, column int) string {
	if len(line) <= lineBytes {
		return line
	}
	if from := min(column, len(line)) - lineBytes/2; from > 0 {
		line = "..." + line[from:]
	}
	if len(line) > lineBytes {
		line = line[:lineBytes] + "..."
	}
	return strings.ToValidUTF8(line, "")
}
