package gateway

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"berth/journal/home"
)

// shortestRealKey spares a model's text from a dummy such as "ollama", which is a word too.
const shortestRealKey = 16

// hideKey masks the key in an answer, since providers repeat it in their errors.
func hideKey(answer *http.Response, key home.Secret) error {
	answer.Header.Del("Set-Cookie")
	for _, values := range answer.Header {
		for i := range values {
			values[i] = key.Redact(values[i])
		}
	}
	if answer.StatusCode == http.StatusOK {
		// An error can come inside a 200, and in the middle of a stream.
		if len(key.Reveal()) >= shortestRealKey {
			answer.Body = &masker{ReadCloser: answer.Body, secrets: spellings(key)}
		}
		return nil
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(io.LimitReader(answer.Body, maxErrorAnswer))
	masked := string(text)
	for _, spelling := range spellings(key) {
		masked = home.NewSecret(string(spelling)).Redact(masked)
	}
	answer.Body, answer.ContentLength = io.NopCloser(strings.NewReader(masked)), int64(len(masked))
	answer.Header.Set("Content-Length", strconv.Itoa(len(masked)))
	return err
}

// spellings returns the key as it is, and as common JSON encoders escape it.
func spellings(key home.Secret) [][]byte {
	quoted, _ := json.Marshal(key.Reveal())
	escaped := quoted[1 : len(quoted)-1]
	return slices.CompactFunc([][]byte{[]byte(key.Reveal()), escaped, bytes.ReplaceAll(escaped, []byte("/"), []byte(`\/`))}, bytes.Equal)
}

// A masker overwrites secrets in a stream, keeping its length. It holds back only
// an end that may be the start of one, and the line end of an event never is.
type masker struct {
	io.ReadCloser
	secrets [][]byte
	text    []byte // read, and not yet passed on
	held    int    // how much of its end must wait
	err     error
}

func (m *masker) Read(p []byte) (int, error) {
	for len(p) > 0 && len(m.text) == m.held && m.err == nil {
		var n int
		n, m.err = m.ReadCloser.Read(p)
		m.text, m.held = append(m.text, p[:n]...), 0
		for _, secret := range m.secrets {
			if bytes.Contains(m.text, secret) {
				m.text = bytes.ReplaceAll(m.text, secret, bytes.Repeat([]byte("*"), len(secret)))
			}
			for size := min(len(secret)-1, len(m.text)); size > m.held && m.err == nil; size-- {
				if bytes.HasSuffix(m.text, secret[:size]) {
					m.held = size
				}
			}
		}
	}
	n := copy(p, m.text[:len(m.text)-m.held])
	if m.text = m.text[:copy(m.text, m.text[n:])]; len(m.text) > 0 {
		return n, nil
	}
	return n, m.err
}
