package page

import (
	"bufio"
	"html"
	"strings"

	"berth/onboard/prose"
)

// markup is HTML that this package wrote. A constant converts to it by itself, and other text does not.
// It stands in for html/template, which would make the binary a third larger.
type markup string

// A document is a page being written. Its first failure to write shows at Flush.
type document struct{ *bufio.Writer }

// put writes markup with each %s replaced by one of the texts, escaped for an element or a quoted attribute.
func (d document) put(m markup, texts ...string) {
	rest := string(m)
	for _, text := range texts {
		var before string
		before, rest, _ = strings.Cut(rest, "%s")
		_, _ = d.WriteString(before)
		_, _ = d.WriteString(html.EscapeString(prose.Escape(strings.ReplaceAll(text, "\r\n", "\n"))))
	}
	_, _ = d.WriteString(rest)
}
