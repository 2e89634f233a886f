package tape

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"berth/runtime"
)

// ShortestSecret is the least that is masked. Anything shorter turns up by chance, in any file.
const ShortestSecret = 6

// A Redactor puts masks in the place of secrets and host paths. A mask is as long as
// what it hides, so that sizes, offsets and binary files stay whole, and is of
// letters and digits, so that it means nothing to a shell or a parser.
type Redactor struct{ rules []rule }

type rule struct {
	text, mask []byte
	isPath     bool // /home/al is not in /home/alice
}

// Secret adds a secret, and returns its mask.
func (r *Redactor) Secret(text string) string {
	if at := slices.IndexFunc(r.rules, func(known rule) bool { return string(known.text) == text }); at >= 0 {
		return string(r.rules[at].mask)
	}
	stem, filler := fmt.Sprintf("x%dredacted", len(r.rules)), "x"
	if strings.Trim(text, "0123456789") == "" { // it may turn up inside a JSON number
		stem, filler = "", "9"
	}
	if len(text) >= ShortestSecret {
		r.add(text, stem, filler, false)
	}
	return pad(stem, filler, len(text))
}

// Path adds a folder or a file of the host, unless it tells nothing: /root is on every
// machine, and a sandbox's own folders are in every sandbox.
func (r *Redactor) Path(name string) {
	if name = path.Clean(name); path.IsAbs(name) && strings.Count(name, "/") > 1 && name != runtime.HomeDir {
		r.add(name, "/redacted", "x", true)
	}
}

func pad(stem, filler string, size int) string { return (stem + strings.Repeat(filler, size))[:size] }

func (r *Redactor) add(text, stem, filler string, isPath bool) {
	quoted, _ := json.Marshal(text)
	escaped := string(quoted[1 : len(quoted)-1])
	plainly := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(escaped)
	for _, spelling := range slices.Compact([]string{text, plainly, escaped, strings.ReplaceAll(escaped, "/", `\/`)}) {
		r.rules = append(r.rules, rule{[]byte(spelling), []byte(pad(stem, filler, len(spelling))), isPath})
	}
	// The longest first, or a mask inside it would leave the rest to be read.
	slices.SortStableFunc(r.rules, func(a, b rule) int { return cmp.Compare(len(b.text), len(a.text)) })
}

func (r Redactor) inPlace(text []byte) []byte {
	r.maskBefore(text, len(text))
	return text
}

// maskBefore masks what begins before an offset.
func (r Redactor) maskBefore(text []byte, limit int) {
	for _, rule := range r.rules {
		for at := 0; ; at++ {
			found := bytes.Index(text[at:], rule.text)
			if at += found; found < 0 || at >= limit {
				break
			}
			if end := at + len(rule.text); !rule.isPath || end == len(text) || !continuesName(text[end]) {
				copy(text[at:], rule.mask)
			}
		}
	}
}

func continuesName(b byte) bool {
	return b == '_' || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}
