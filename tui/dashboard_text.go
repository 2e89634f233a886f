package tui

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A boardCell is text in one style. It may come from anywhere: it is cleaned when it is drawn.
type boardCell struct {
	style style
	text  string
}

// A boardRow is a line of the dashboard.
type boardRow []boardCell

// draw is the only way to the screen. It cuts the row to a width.
func (r boardRow) draw(width int) string {
	var out strings.Builder
	for _, c := range r {
		out.WriteString(c.style.paint(strings.NewReplacer("\n", " ", "\t", " ").Replace(Clean(c.text))))
	}
	return ansi.Truncate(out.String(), width, "…")
}

// boardTable aligns columns, those in right to the right. None but the last is wider than widest.
func boardTable(rows []boardRow, widest int, right ...int) []boardRow {
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			row[i].text = line(row[i].text)
			if i < len(row)-1 {
				row[i].text = ansi.Truncate(row[i].text, widest, "…")
			}
			widths[i] = max(widths[i], ansi.StringWidth(row[i].text))
		}
	}
	for _, row := range rows {
		for _, i := range right {
			row[i].text = strings.Repeat(" ", widths[i]-ansi.StringWidth(row[i].text)) + row[i].text
		}
		for i := range len(row) - 1 {
			row[i].text += strings.Repeat(" ", widths[i]+2-ansi.StringWidth(row[i].text))
		}
	}
	return rows
}

// boardWrap sets text beside a label, on at most so many lines.
func boardWrap(label, text boardCell, width, most int) (rows []boardRow) {
	indent := ansi.StringWidth(label.text)
	lines := fold(text.text, width-indent)
	if len(lines) > most { // the last is then too long, and shows that it was cut
		lines = append(lines[:most-1], strings.Join(lines[most-1:], " "))
	}
	for _, one := range lines {
		rows = append(rows, boardRow{label, {text.style, one}})
		label.text = strings.Repeat(" ", indent)
	}
	return rows
}
