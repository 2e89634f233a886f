package tui

import (
	"bytes"
	"context"
	"io"
	"os"
	"syscall"
	"time"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/muesli/cancelreader"
	"golang.org/x/sys/unix"

	"berth/onboard/fault"
)

const (
	// burstGap is a silence that no paste and no escape sequence has in it.
	burstGap = 100 * time.Millisecond
	// pasteLimit is the silence after which a bracketed paste is taken to have lost its end.
	pasteLimit = 2 * time.Second

	ctrlC, ctrlD, escape = 0x03, 0x04, 0x1b
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
)

// changeModes edits a terminal's modes, and returns what puts them back.
func changeModes(f *os.File, edit func(*unix.Termios)) (restore func(), err error) {
	before, err := unix.IoctlGetTermios(int(f.Fd()), getModes)
	if err != nil {
		return nil, err
	}
	after := *before
	edit(&after)
	return func() { _ = unix.IoctlSetTermios(int(f.Fd()), setModes, before) },
		unix.IoctlSetTermios(int(f.Fd()), setModes, &after)
}

// A keyboard hands out keys as they are asked for, so what is typed during a check waits for its
// question. bubbletea's reader cannot do that, nor report the end of input, nor serve plain prompts.
type keyboard struct {
	echoes  bool // the terminal showed what was typed, before we took it
	chunks  chan []byte
	pending []byte
	afterCR bool
	leave   context.CancelCauseFunc
	close   func()
}

// openKeyboard calls leave on Ctrl-C and at the end of input, even while no key is asked for.
func openKeyboard(in *os.File, leave context.CancelCauseFunc) (*keyboard, error) {
	k := &keyboard{chunks: make(chan []byte, 1024), leave: leave}
	restore, err := changeModes(in, func(m *unix.Termios) {
		k.echoes = m.Lflag&unix.ECHO != 0
		m.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
		m.Iflag &^= unix.ICRNL | unix.IXON
		m.Cc[unix.VMIN], m.Cc[unix.VTIME] = 1, 0
	})
	if err != nil {
		return nil, err
	}
	reader, err := cancelreader.NewReader(in)
	if err != nil {
		restore()
		return nil, err
	}
	closing, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		k.read(reader, closing)
	}()
	k.close = func() {
		close(closing)
		if reader.Cancel() {
			<-done
		}
		_ = reader.Close()
		restore()
	}
	return k, nil
}

func (k *keyboard) read(in io.Reader, closing <-chan struct{}) {
	buffer := make([]byte, 4096)
	for first := true; ; first = false {
		n, err := in.Read(buffer)
		chunk := bytes.Clone(buffer[:n])
		if first { // Linux keeps a Ctrl-D from before the change of modes as a zero
			chunk = bytes.ReplaceAll(chunk, []byte{0}, []byte{ctrlD})
		}
		if bytes.IndexByte(chunk, ctrlC) >= 0 {
			k.leave(fault.Interrupted{Signal: syscall.SIGINT})
		}
		select {
		case <-closing:
			return
		case k.chunks <- chunk:
		}
		if err != nil {
			k.leave(io.EOF)
			return
		}
	}
}

// more waits for input, and reports whether any came in time.
func (k *keyboard) more(ctx context.Context, limit time.Duration) bool {
	select {
	case chunk := <-k.chunks:
		k.pending = append(k.pending, chunk...)
		return true
	case <-ctx.Done():
		return false
	case <-time.After(limit):
		return len(k.chunks) > 0
	}
}

// discard drops all input up to the next silence, but for a wish to leave.
func (k *keyboard) discard(ctx context.Context) {
	for more := true; more && ctx.Err() == nil; more = k.more(ctx, burstGap) {
		if bytes.IndexByte(k.pending, ctrlD) >= 0 {
			k.leave(io.EOF)
		}
		k.pending = nil
	}
}

// next returns the next key for an input. A paste may open with line ends, which do not answer for a secret.
func (k *keyboard) next(ctx context.Context, emptySecret bool) (tea.Key, error) {
	for ctx.Err() == nil {
		if len(k.pending) == 0 {
			k.more(ctx, time.Hour)
			continue
		}
		key, size := decode(k.pending)
		if size == 0 {
			limit := burstGap
			if key.Paste {
				limit = pasteLimit
			}
			if k.more(ctx, limit) {
				continue
			}
			size = len(k.pending)
		}
		endOfCRLF := k.afterCR && k.pending[0] == '\n'
		k.afterCR, k.pending = k.pending[0] == '\r', k.pending[size:]
		switch {
		case key.Type == tea.KeyCtrlD:
			return key, io.EOF
		case endOfCRLF, key.Type == tea.KeyNull:
		case key.Type == tea.KeyEnter && emptySecret && k.textFollows(ctx):
		default:
			return key, context.Cause(ctx)
		}
	}
	return tea.Key{}, context.Cause(ctx)
}

func (k *keyboard) textFollows(ctx context.Context) bool {
	for len(bytes.TrimSpace(k.pending)) == 0 {
		if !k.more(ctx, burstGap) {
			return false
		}
	}
	return true
}

// decode returns the first key in some input, which is KeyNull if it means nothing
// here. With a size of 0 the key is unfinished, and is what it would be if no more came.
func decode(input []byte) (key tea.Key, size int) {
	first := input[0]
	switch {
	case first == escape:
		return decodeEscape(input)
	case first == '\n':
		return tea.Key{Type: tea.KeyEnter}, 1
	case first == '\b':
		return tea.Key{Type: tea.KeyBackspace}, 1
	case first < ' ' || first == 0x7f:
		return tea.Key{Type: tea.KeyType(first)}, 1
	case !utf8.FullRune(input):
		return tea.Key{}, 0
	}
	r, size := utf8.DecodeRune(input)
	return tea.Key{Type: tea.KeyRunes, Runes: []rune{r}}, size
}

func decodeEscape(input []byte) (key tea.Key, size int) {
	if rest, ok := bytes.CutPrefix(input, []byte(pasteStart)); ok {
		text, after, ended := bytes.Cut(rest, []byte(pasteEnd))
		if ended {
			size = len(input) - len(after)
		}
		return tea.Key{Type: tea.KeyRunes, Runes: bytes.Runes(text), Paste: true}, size
	}
	switch {
	case len(input) == 1:
		return tea.Key{Type: tea.KeyEsc}, 0
	case input[1] == 0x7f:
		return tea.Key{Type: tea.KeyCtrlW}, 2
	case input[1] < ' ':
		return tea.Key{Type: tea.KeyEsc}, 1
	case input[1] != '[' && input[1] != 'O': // Alt and a letter
		_, size = utf8.DecodeRune(input[1:])
		return tea.Key{}, 1 + size
	}
	end := bytes.IndexFunc(input[2:], func(r rune) bool { return r >= '@' })
	if end < 0 {
		return tea.Key{}, 0
	}
	return tea.Key{Type: map[string]tea.KeyType{
		"A": tea.KeyUp, "B": tea.KeyDown, "C": tea.KeyRight, "D": tea.KeyLeft, "Z": tea.KeyShiftTab,
		"H": tea.KeyHome, "1~": tea.KeyHome, "7~": tea.KeyHome, "F": tea.KeyEnd, "4~": tea.KeyEnd, "8~": tea.KeyEnd,
		"3~": tea.KeyDelete, "5~": tea.KeyPgUp, "6~": tea.KeyPgDown,
	}[string(input[2:end+3])]}, end + 3
}
