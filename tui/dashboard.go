package tui

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"berth/onboard/fault"
	"berth/onboard/gateway/logfile"
	"berth/onboard/inspect"
	"berth/onboard/manage"
	"berth/onboard/policy"
	"berth/onboard/report"
	"berth/onboard/state"
)

const boardRefresh = time.Second

// Dashboard shows the sandboxes live on a terminal, until the user leaves or ctx ends.
// Before it returns, it interrupts any action that is still running and waits for it.
func Dashboard(ctx context.Context, store state.Store, in, out *os.File) error {
	if isDumb(store.Getenv) {
		return fault.UsageError{Err: errors.New("the dashboard needs a terminal that can move its cursor")}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	m := newBoard(newPalette(store.Getenv))
	m.ctx, m.interrupt, m.store, m.in, m.out = ctx, cancel, store, in, out
	program := tea.NewProgram(m, tea.WithContext(ctx), tea.WithoutSignalHandler(), tea.WithAltScreen(),
		tea.WithInput(boardInput{in, cancel}), tea.WithOutput(out))
	m.send = program.Send
	_, err := program.Run()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel(err)
	m.working.Wait()
	return err
}

// boardInput ends the dashboard when its input closes. Bubbletea alone would wait forever.
type boardInput struct {
	*os.File
	end context.CancelCauseFunc
}

func (i boardInput) Read(p []byte) (int, error) {
	n, err := i.File.Read(p)
	if err != nil {
		i.end(fault.Interrupted{Signal: syscall.SIGHUP})
	}
	return n, err
}

// A board is the dashboard's bubbletea model.
type board struct {
	ctx       context.Context
	interrupt context.CancelCauseFunc
	store     state.Store
	in, out   *os.File
	send      func(tea.Msg)
	working   sync.WaitGroup

	colours       palette
	width, height int
	now           time.Time

	list    boardList
	loaded  bool
	listing bool // A refresh is running. Only one runs at a time, because an engine may hang.
	cursor  int
	log     boardLog
	// marked is the rule that the "a" key would add, and approved is the last rule that it added.
	marked, approved policy.Rule

	busy    map[string]string // the running action, by sandbox name
	notices map[string]boardNotice
	leaving bool // The user has asked to quit, which waits for the running actions.
}

// The messages of a board.
type (
	boardTick time.Time
	boardList struct {
		sandboxes []report.Result
		err       error
	}
	boardLog struct {
		name      string
		entries   []logfile.Entry
		err       error
		denied    []manage.Denied
		deniedErr error
	}
	boardProgress struct{ name, doing string }
	// A boardNotice is the outcome of the last action on a sandbox. The next key clears it, but a
	// failure stays until a key is pressed while its sandbox is selected.
	boardNotice struct {
		name, text string
		failed     bool
		failure    *fault.Failure
	}
)

func newBoard(colours palette) *board {
	return &board{colours: colours, now: time.Now(), busy: map[string]string{}, notices: map[string]boardNotice{}}
}

func (m *board) Init() tea.Cmd { return func() tea.Msg { return boardTick(time.Now()) } }

func (m *board) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		if m.width == 0 || m.height == 0 { // a serial line has no size
			m.width, m.height = 80, 24
		}
	case tea.KeyMsg:
		return m, m.keys(msg)
	case boardTick:
		m.now = time.Time(msg)
		return m, tea.Batch(m.readList(), m.readLog(),
			tea.Tick(boardRefresh, func(t time.Time) tea.Msg { return boardTick(t) }))
	case boardList:
		was := m.selected().Name
		m.list, m.loaded, m.listing = msg, true, false
		if at := slices.IndexFunc(msg.sandboxes, func(r report.Result) bool { return r.Name == was }); at >= 0 {
			m.cursor = at
		}
		return m, m.move(0)
	case boardLog:
		if msg.name == m.selected().Name {
			m.markAfter(msg.denied)
			m.log = msg
		}
	case boardProgress:
		m.busy[msg.name] = msg.doing
	case boardNotice:
		delete(m.busy, msg.name)
		m.notices[msg.name] = msg
		m.leaving = m.leaving && !msg.failed
		if m.leaving && len(m.busy) == 0 {
			return m, tea.Quit
		}
		return m, m.readList()
	}
	return m, nil
}

func (m *board) selected() report.Result {
	if m.cursor >= len(m.list.sandboxes) {
		return report.Result{}
	}
	return m.list.sandboxes[m.cursor]
}

func (m *board) readList() tea.Cmd {
	if m.listing {
		return nil
	}
	m.listing = true
	return func() tea.Msg {
		sandboxes, err := inspect.List(m.ctx, m.store)
		return boardList{sandboxes, err}
	}
}

func (m *board) readLog() tea.Cmd {
	name := m.selected().Name
	if name == "" {
		return nil
	}
	return func() tea.Msg {
		entries, err := manage.Activity(m.store, name)
		denied, deniedErr := manage.Denials(m.store, name)
		return boardLog{name, entries, err, oneForEachRule(denied), deniedErr}
	}
}
