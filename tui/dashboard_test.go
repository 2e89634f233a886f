package tui

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/require"

	"berth/onboard/fault"
	"berth/onboard/gateway/logfile"
	"berth/onboard/messaging"
	"berth/onboard/prose"
	"berth/onboard/report"
)

// boardOf is a dashboard of failing sandboxes, with text wherever text can come from outside.
func boardOf(sandboxes int, colours palette, text string) *board {
	var list boardList
	for i := range sandboxes {
		remedy, failure := fault.Remedy{First: text, Command: []string{"berth", text}}, &fault.Failure{}
		failure.Message, failure.Remedy = text, remedy
		list.sandboxes = append(list.sandboxes, report.Result{
			Name: fmt.Sprintf("box%03d", i), Status: report.StatusDegraded,
			Sandbox:  report.SandboxResult{Runtime: text, Agent: text},
			Route:    report.RouteResult{Provider: text, Model: text, Endpoint: text},
			Channels: []report.ChannelResult{{Name: "slack", Status: messaging.Failed, Bot: text, Detail: text}},
			Services: []report.ServiceResult{{Command: text, State: "failing"}},
			Error:    failure,
		})
	}
	log := boardLog{name: "box000"}
	for range 3 {
		log.entries = append(log.entries, logfile.Entry{Time: time.Now(), Message: text, Details: text},
			logfile.Entry{Time: time.Now(), Request: &logfile.Request{Path: text, Model: text, Problem: text}})
	}
	m := newBoard(colours)
	for _, msg := range []tea.Msg{tea.WindowSizeMsg{Width: 80, Height: 24}, list, log} {
		m.Update(msg)
	}
	return m
}

func TestTheDashboardFitsATerminalOfAnySize(t *testing.T) {
	for _, sandboxes := range []int{0, 1, 100} {
		m := boardOf(sandboxes, palette{faint: "2", bad: "31"}, strings.Repeat("wide 日本語 ", 12))
		m.Update(boardNotice{name: "box000", text: strings.Repeat("long ", 90)})
		for _, width := range []int{1, 2, 3, 20, 80, 250} {
			for _, height := range []int{1, 2, 3, 5, 8, 11, 12, 16, 20, 24, 30, 70} {
				m.Update(tea.WindowSizeMsg{Width: width, Height: height})
				lines := strings.Split(m.View(), "\n")
				require.Len(t, lines, height)
				for _, one := range lines {
					require.LessOrEqual(t, ansi.StringWidth(one), width, one)
				}
				if sandboxes > 0 && width >= 20 && height > 1 {
					require.Contains(t, m.View(), "❯ box000")
					require.Contains(t, ansi.Strip(lines[height-1]), "q quit")
				}
			}
		}
	}
}

func TestNoTextCommandsTheTerminalThroughTheDashboard(t *testing.T) {
	const text = "head\x1b]0;title\a\x1b[2J\u009b\r\b\u202e\n\ttail"
	m := boardOf(1, palette{}, text)
	for _, msg := range []tea.Msg{
		tea.WindowSizeMsg{Width: 200, Height: 60}, boardProgress{"box000", text},
		boardNotice{name: "box000", text: text},
		boardLog{name: "box000", err: errors.New(text)}, boardList{[]report.Result{{Name: text}}, errors.New(text)},
	} {
		m.Update(msg)
		require.Contains(t, m.View(), "tail")
		require.False(t, strings.ContainsFunc(m.View(), prose.IsUnsafe), "%q", m.View())
		require.Equal(t, 59, strings.Count(m.View(), "\n"))
	}
}

func TestTheDashboardKeepsTheSelectedSandboxInSight(t *testing.T) {
	m := boardOf(100, palette{}, "x")
	for _, step := range []struct {
		msg  tea.Msg
		want string
	}{
		{tea.KeyMsg{Type: tea.KeyUp}, "box000"},
		{tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("jjjk")}, "box002"},
		{tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("j"), Paste: true}, "box002"},
		{tea.KeyMsg{Type: tea.KeyPgDown}, "box007"},
		{boardList{sandboxes: m.list.sandboxes[5:]}, "box007"},
		{tea.KeyMsg{Type: tea.KeyEnd}, "box099"},
		{tea.KeyMsg{Type: tea.KeyDown}, "box099"},
		{boardList{sandboxes: m.list.sandboxes[:50]}, "box049"},
		{tea.KeyMsg{Type: tea.KeyHome}, "box000"},
	} {
		m.Update(step.msg)
		require.Contains(t, m.View(), "❯ "+step.want)
	}
}

func TestTheDashboardNeverShowsOneSandboxsLogUnderAnother(t *testing.T) {
	m := boardOf(2, palette{}, "x")
	first := m.log
	require.Contains(t, m.View(), "LATENCY")
	m.Update(tea.KeyMsg{Type: tea.KeyDown})
	m.Update(first)
	require.NotContains(t, m.View(), "LATENCY")
}

func TestTheDashboardLeavesOnlyWhenItsWorkIsDone(t *testing.T) {
	m := boardOf(2, palette{}, "x")
	m.busy = map[string]string{"box000": "starting", "box001": "stopping"}
	_, cmd := m.Update(tea.KeyMsg{Type: tea.KeyEsc})
	require.Nil(t, cmd)
	m.listing = true
	_, cmd = m.Update(boardNotice{name: "box000"})
	require.Nil(t, cmd)
	_, cmd = m.Update(boardNotice{name: "box001"})
	require.Equal(t, tea.QuitMsg{}, cmd())
}

func TestTheDashboardSaysWhereATokenMayGo(t *testing.T) {
	m := newBoard(palette{})
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	m.Update(boardList{sandboxes: []report.Result{{
		Name: "work", Credentials: []report.CredentialResult{{Variable: "API_TOKEN", Hosts: []string{"example.com:443"}}},
	}}})

	require.Contains(t, m.View(), "API_TOKEN for example.com")
}
