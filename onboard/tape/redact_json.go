package tape

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// A tool's output is a JSON string, which may hold JSON, which may hold JSON.
const deepestNesting = 4

// gone marks the rest of an escape whose character was masked. No JSON text has this byte.
const gone = 0

// text masks plain text.
func (r Redactor) text(text string) string {
	if len(r.rules) == 0 {
		return text
	}
	return string(r.body([]byte(text)))
}

// body masks a request or a response, however its JSON escapes a secret, and wherever
// a stream's events divide one. What an agent decodes from it has the usual mask.
func (r Redactor) body(body []byte) []byte {
	if body = slices.Clone(body); bytes.IndexByte(body, gone) >= 0 {
		return r.inPlace(body)
	}
	for _, pieces := range deltas(body) {
		joined := bytes.Join(pieces, nil)
		r.unescaping(joined, deepestNesting)
		for _, piece := range pieces {
			joined = joined[copy(piece, joined):]
		}
	}
	body = withoutGone(body)
	r.unescaping(body, deepestNesting)
	return withoutGone(body)
}

func withoutGone(text []byte) []byte {
	return slices.DeleteFunc(text, func(b byte) bool { return b == gone })
}

// unescaping masks text in place, the innermost meaning first.
func (r Redactor) unescaping(text []byte, depth int) {
	if depth > 0 && bytes.IndexByte(text, '\\') >= 0 {
		var meant []byte
		for rest := text; len(rest) > 0; {
			part, size := nextPart(rest)
			meant, rest = append(meant, part...), rest[size:]
		}
		r.unescaping(meant, depth-1)
		for rest := text; len(rest) > 0; {
			part, size := nextPart(rest)
			if masked := meant[:len(part)]; !bytes.Equal(masked, part) {
				clear(rest[copy(rest, masked):size])
			}
			meant, rest = meant[len(part):], rest[size:]
		}
	}
	r.inPlace(text)
}

// nextPart returns the meaning of the escape that text begins with, or else all up to the next, and its size in text.
func nextPart(text []byte) (meant []byte, size int) {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if text[0] == '\\' && len(text) > 1 {
		if at := strings.IndexByte(letters, text[1]); at >= 0 {
			return []byte{meanings[at]}, 2
		}
		if size = len(`\u0000`); len(text) >= 2*size && bytes.EqualFold(text[:3], []byte(`\ud`)) && text[3] >= '8' {
			size *= 2 // a surrogate pair
		}
		var char string
		if text[1] == 'u' && len(text) >= size && json.Unmarshal([]byte(`"`+string(text[:size])+`"`), &char) == nil && !strings.ContainsRune(char, gone) && len(char) <= 4 {
			return []byte(char), size
		}
	}
	if size = bytes.IndexByte(text[1:], '\\') + 1; size == 0 {
		size = len(text)
	}
	return text[:size], size
}

// deltas returns the insides of the strings in a stream of events, gathered by their
// member's name and by the indexes in their event. The pieces of one text share both, in all three APIs.
func deltas(stream []byte) map[string][][]byte {
	gathered := map[string][][]byte{}
	for line := range bytes.Lines(stream) {
		if !bytes.HasPrefix(line, []byte("data:")) {
			continue
		}
		var indexes []byte
		for _, after := range bytes.Split(line, []byte(`index":`))[1:] {
			indexes = append(append(indexes, ' '), after[:max(0, bytes.IndexAny(after, ",}"))]...)
		}
		for name := []byte(nil); ; {
			between, inside, rest, found := nextString(line)
			if !found {
				break
			}
			if string(bytes.TrimSpace(between)) == ":" {
				key := string(name) + string(indexes)
				gathered[key] = append(gathered[key], inside)
			}
			name, line = inside, rest
		}
	}
	return gathered
}

func nextString(text []byte) (before, inside, after []byte, found bool) {
	before, rest, _ := bytes.Cut(text, []byte(`"`))
	for i := 0; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case '"':
			return before, rest[:i], rest[i+1:], true
		}
	}
	return nil, nil, nil, false
}
