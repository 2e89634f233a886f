// Package tui draws what onboarding reports, for people at a terminal and in logs.
package tui

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"berth/onboard/prose"

	"github.com/charmbracelet/x/ansi"
)

// Clean makes text from a model, an engine or a sandbox safe to print. Escape
// sequences and control characters go; line ends and tabs stay.
func Clean(text string) string {
	// Strip each line separately, so that an unterminated escape sequence cannot hide the lines after it.
	lines := strings.Split(strings.ToValidUTF8(text, string(utf8.RuneError)), "\n")
	for i, one := range lines {
		lines[i] = ansi.Strip(one)
	}
	return strings.Map(func(r rune) rune {
		if prose.IsUnsafe(r) {
			return -1
		}
		return r
	}, strings.Join(lines, "\n"))
}

// line cleans text and joins it into one line, so that untrusted text cannot pose as a line of Berth's own.
func line(text string) string { return strings.Join(strings.Fields(Clean(text)), " ") }

// CleanLines returns a writer that passes whole lines on through Clean.
func CleanLines(w io.Writer) io.Writer { return &cleanWriter{w: w} }

type cleanWriter struct {
	w    io.Writer
	rest []byte
}

func (c *cleanWriter) Write(p []byte) (int, error) {
	const longest = 64 << 10
	c.rest = append(c.rest, p...)
	end := bytes.LastIndexByte(c.rest, '\n') + 1
	if len(c.rest) > longest && end == 0 {
		end = len(c.rest)
	}
	_, err := io.WriteString(c.w, Clean(string(c.rest[:end])))
	c.rest = c.rest[end:]
	return len(p), err
}

// table aligns rows of cells, each cleaned.
func table(w io.Writer, rows [][]string) {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = line(cell)
		}
		fmt.Fprintln(aligned, strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	aligned.Flush()
}

func clock(t time.Time, layout string) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format(layout)
}
