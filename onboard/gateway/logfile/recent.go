package logfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"
)

// recentBytes bounds what Recent reads: some hundreds of lines.
const recentBytes = 64 << 10

// An Entry is one line of the log. Its text may come from an endpoint or a chat service.
type Entry struct {
	Time    time.Time // zero for a line that the logger did not write, which is all Message
	Trouble bool      // a warning or an error
	Message string
	Details string // the rest of the line, as written
	// Request is nil unless the line is about an inference request.
	Request *Request
}

// Recent returns the end of the log at path, oldest line first. A log that is not there is empty.
func Recent(path string) ([]Entry, error) { return recent(path, recentBytes) }

func recent(path string, limit int64) (entries []Entry, err error) {
	text, latest, err := lastLines(path, limit)
	if err != nil {
		return nil, err
	}
	if latest != nil {
		limit -= latest.Size()
	}
	if limit > 0 {
		before, file, err := lastLines(earlier(path), limit)
		if err != nil {
			return nil, err
		}
		if !os.SameFile(file, latest) { // as after a rotation between the two reads
			text = before + text
		}
	}
	for line := range strings.Lines(text) {
		entries = append(entries, parseEntry(strings.TrimSuffix(line, "\n")))
	}
	return entries, nil
}

// lastLines returns the whole lines among a file's last bytes.
func lastLines(path string, limit int64) (string, fs.FileInfo, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	} else if err != nil {
		return "", nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", nil, err
	}
	// One byte more tells whether the first line is whole.
	start := max(0, info.Size()-limit-1)
	data, err := io.ReadAll(io.NewSectionReader(file, start, info.Size()-start))
	text := string(data)
	if info.Size() > limit {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text[:strings.LastIndexByte(text, '\n')+1], info, err
}

func parseEntry(line string) Entry {
	head, details := attributesOf(line, 3)
	when, err := time.Parse(time.RFC3339, head["time"])
	if err != nil || head["msg"] == "" {
		return Entry{Message: line}
	}
	e := Entry{Time: when, Trouble: head["level"] != "INFO", Message: head["msg"], Details: details}
	if e.Message == "request" {
		e.Request = ObjectOf(line).Request
	}
	return e
}

// attributesOf reads up to n of the key=value pairs that slog's text handler writes.
func attributesOf(text string, n int) (attributes map[string]string, rest string) {
	attributes = map[string]string{}
	for range n {
		key, after, found := strings.Cut(text, "=")
		if !found {
			break
		}
		attributes[key], text, _ = strings.Cut(after, " ")
		if quoted, err := strconv.QuotedPrefix(after); err == nil && after[0] == '"' {
			attributes[key], _ = strconv.Unquote(quoted)
			text = strings.TrimPrefix(after[len(quoted):], " ")
		}
	}
	return attributes, text
}
