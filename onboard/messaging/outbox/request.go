package outbox

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode"
)

// The limits of one request.
const (
	MaxText  = 64 << 10
	MaxFiles = 10
	MaxBytes = 100 << 20 // of all its files

	maxHead     = 8 * MaxText // JSON may spell one byte with six
	maxFileName = 120
)

// A Request is what `berth send` asks of a gateway. It travels as one line of JSON, which the bytes of each file
// follow. It has no paths, so the gateway opens nothing that a sandbox names.
type Request struct {
	Text  string `json:"text,omitempty"`
	Files []File `json:"files,omitempty"`
	To    string `json:"to,omitempty"`   // a user's id, or CHANNEL:ID
	Chat  string `json:"chat,omitempty"` // the id that a chat's turn was given
	// Name is the command's first argument inside a sandbox, where the command does not know the sandbox's name.
	Name string `json:"name,omitempty"`
}

// A File is the name and size of a file to send.
type File struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// A Receipt says who will get a message that is on disk.
type Receipt struct {
	Channel string `json:"channel"`
	To      string `json:"to"`
}

// A Reason is the kind of a Refusal.
type Reason string

// The reasons to refuse a request.
const (
	BadMessage   Reason = "bad-message"
	BadRecipient Reason = "bad-recipient"
	NameGiven    Reason = "name-given"
	NoChannel    Reason = "no-channel"
	TooMany      Reason = "too-many"
	NotStored    Reason = "not-stored"
)

// A Refusal says why nothing was sent, and what to do before trying again.
type Refusal struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a Refusal with a formatted message.
func Refuse(reason Reason, fix, format string, args ...any) error {
	return &Refusal{reason, fmt.Sprintf(format, args...), fix}
}

// An Answer is the gateway's answer to a Request, as one line of JSON.
type Answer struct {
	Receipt Receipt  `json:"receipt,omitzero"`
	Refusal *Refusal `json:"refusal,omitempty"`
}

// ReadAnswer returns the receipt in an Answer, or its refusal as the error.
func ReadAnswer(from io.Reader) (Receipt, error) {
	var answer Answer
	if err := json.NewDecoder(from).Decode(&answer); err != nil {
		return Receipt{}, fmt.Errorf("the gateway did not confirm the message, which may still be sent: %w", err)
	}
	if answer.Refusal != nil {
		return Receipt{}, answer.Refusal
	}
	return answer.Receipt, nil
}

// Check refuses a request that is empty or past a limit.
func (r Request) Check() error {
	switch {
	case strings.TrimSpace(r.Text) == "" && len(r.Files) == 0:
		return Refuse(BadMessage, "give a text or --file", "the message is empty")
	case len(r.Text) > MaxText:
		return Refuse(BadMessage, "send the text with --file", "the text is longer than the limit of %d KiB", MaxText>>10)
	case len(r.Files) > MaxFiles:
		return Refuse(BadMessage, "put the files in an archive", "a message can have at most %d files", MaxFiles)
	}

	room := int64(MaxBytes)
	for _, file := range r.Files {
		if file.Size <= 0 {
			return Refuse(BadMessage, "leave the file out", "%.120q is empty, and chat services refuse that", file.Name)
		}
		if room -= file.Size; room < 0 {
			return Refuse(BadMessage, "compress or split the files",
				"the files are larger than the limit of %d MiB", MaxBytes>>20)
		}
	}
	return nil
}

// Encode returns the request as it travels. contents has a reader for each file.
func (r Request) Encode(contents ...io.Reader) io.Reader {
	head, _ := json.Marshal(r) // strings and numbers always encode
	parts := []io.Reader{bytes.NewReader(append(head, '\n'))}
	for i, content := range contents {
		parts = append(parts, &exactReader{content, r.Files[i]})
	}
	return io.MultiReader(parts...)
}

// An exactReader reads the stated size of a file, so that one which changes cannot spill into the next.
type exactReader struct {
	from io.Reader
	left File
}

func (e *exactReader) Read(p []byte) (int, error) {
	if e.left.Size == 0 {
		return 0, io.EOF
	}
	n, err := e.from.Read(p[:min(int64(len(p)), e.left.Size)])
	if e.left.Size -= int64(n); errors.Is(err, io.EOF) && e.left.Size > 0 {
		err = Refuse(BadMessage, "wait until the file is complete", "%q ended before all of it was read", e.left.Name)
	}
	return n, err
}

// Decode reads an untrusted request, and returns it with the bytes of its files.
func Decode(from io.Reader) (r Request, contents io.Reader, err error) {
	limited := &io.LimitedReader{R: from, N: maxHead}
	buffered := bufio.NewReader(limited)
	head, err := buffered.ReadBytes('\n')
	if err != nil || json.Unmarshal(head, &r) != nil {
		return Request{}, nil, Refuse(BadMessage, "use `berth send`", "the request cannot be read")
	}
	if err := r.Check(); err != nil {
		return Request{}, nil, err
	}

	limited.N = -int64(buffered.Buffered())
	for i, file := range r.Files {
		r.Files[i].Name = plainName(file.Name)
		limited.N += file.Size
	}
	return r, buffered, nil
}

// plainName returns a file's name without folders or invisible characters. A long one keeps its end, with the type.
func plainName(name string) string {
	kept := []rune(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) || r == '"' || r == '\\' {
			return '_'
		}
		return r
	}, path.Base(name)))
	if name = string(kept[max(0, len(kept)-maxFileName):]); strings.Trim(name, "./ ") == "" {
		return "file"
	}
	return name
}
