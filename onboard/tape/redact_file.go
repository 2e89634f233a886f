package tape

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"berth/journal"
	"berth/runtime/snapshot"
)

// maxWhole is the largest file that is masked as an exchange is. In a larger one a secret is found through one level of JSON.
const maxWhole = 8 << 20

// ownRecords is where Berth keeps conversations in a sandbox.
const ownRecords = snapshot.Home + "/.berth/"

// file masks a file that is read whole. An agent's history is such a file, and has to say what the exchanges say.
func (r Redactor) file(path string, e *snapshot.Entry, content io.Reader) (io.Reader, error) {
	plain := make([]byte, e.Size)
	if _, err := io.ReadFull(content, plain); err != nil {
		return nil, errors.Join(snapshot.ErrCut, err)
	}
	masked := r.body(plain)
	if strings.HasPrefix(path, ownRecords) && !bytes.Equal(masked, plain) {
		masked = resummed(masked)
	}
	e.Size = int64(len(masked))
	return bytes.NewReader(masked), nil
}

// An opaque is a line of a journal, of any kind. Nothing here acts on what it says.
type opaque struct {
	Kind    string
	Version int
	Data    json.RawMessage
}

func (o opaque) Format() (string, int)        { return o.Kind, o.Version }
func (o opaque) MarshalJSON() ([]byte, error) { return o.Data, nil }

// resummed mends the checksums of a journal's lines, or a masked conversation would count as damaged.
func resummed(log []byte) (mended []byte) {
	for line := range bytes.Lines(log) {
		var record opaque
		if json.Unmarshal(line, &record) == nil && record.Kind != "" {
			if summed, err := journal.Encode(record); err == nil {
				line = summed
			}
		}
		mended = append(mended, line...)
	}
	return mended
}

// A maskingReader masks a file of any size. It holds back as much as the longest rule may need.
type maskingReader struct {
	Redactor
	from  io.Reader
	room  []byte
	text  []byte // read, and not yet passed on
	ready int    // how much of it is masked
	err   error
}

func (m *maskingReader) reset(r Redactor, from io.Reader) io.Reader {
	if len(r.rules) == 0 {
		return from
	}
	if m.room == nil {
		m.room = make([]byte, 256<<10+len(r.rules[0].text))
	}
	*m = maskingReader{Redactor: r, from: from, room: m.room}
	return m
}

func (m *maskingReader) Read(p []byte) (int, error) {
	if m.ready == 0 && m.err == nil {
		held, n := copy(m.room, m.text), 0
		if n, m.err = io.ReadFull(m.from, m.room[held:]); errors.Is(m.err, io.ErrUnexpectedEOF) {
			m.err = io.EOF
		}
		if m.text, m.ready = m.room[:held+n], held+n; m.err == nil {
			m.ready -= len(m.rules[0].text)
		}
		m.maskBefore(m.text, m.ready)
	}
	if m.ready == 0 {
		return 0, m.err
	}
	n := copy(p, m.text[:m.ready])
	m.text, m.ready = m.text[n:], m.ready-n
	return n, nil
}
