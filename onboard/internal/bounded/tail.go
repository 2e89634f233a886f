package bounded

import (
	"strings"
	"sync"
)

// A Tail keeps the last Limit bytes that are written to it, where a program gives its reason.
type Tail struct {
	Limit int

	mu   sync.Mutex
	text []byte
	cut  bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cut = t.cut || len(t.text)+len(p) > t.Limit
	t.text = append(t.text, p[max(0, len(p)-t.Limit):]...)
	t.text = t.text[max(0, len(t.text)-t.Limit):]
	return len(p), nil
}

// String is valid UTF-8, and begins with dots if something was dropped.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.TrimSpace(strings.ToValidUTF8(string(t.text), ""))
	if t.cut {
		return "..." + text
	}
	return text
}
