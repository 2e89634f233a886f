package tui

import (
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/stretchr/testify/require"

	"berth/onboard"
	"berth/onboard/policy"
)

func deny(m *board, rules ...policy.Rule) {
	log := boardLog{name: "box000"}
	for _, rule := range rules {
		log.denied = append(log.denied, onboard.Denied{Allow: rule})
	}
	m.Update(log)
}

func TestAnAgentCannotSlipAnotherHostUnderTheMark(t *testing.T) {
	m := boardOf(1, palette{}, "x")
	deny(m, "a.example", "b.example")
	require.Contains(t, m.View(), "▸ a.example")
	m.Update(tea.KeyMsg{Type: tea.KeyTab})
	deny(m, "b.example", "c.example")
	require.Contains(t, m.View(), "▸ b.example")

	for range 2 {
		deny(m, "c.example", "d.example")
		require.NotContains(t, m.View(), "▸")
	}
	m.key("a")
	require.Empty(t, m.busy)
	m.Update(tea.KeyMsg{Type: tea.KeyShiftTab})
	require.Contains(t, m.View(), "▸ d.example")
}

func TestOnlyAHostWhoseEndIsInSightCanBeAllowed(t *testing.T) {
	m := boardOf(1, palette{}, "x")
	deny(m, policy.Rule(strings.Repeat("good.example.", 15)+"owner.example"))
	require.Regexp(t, `▸ ….*\.owner\.example  0×`, m.View())
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 4})
	m.key("a")
	require.Empty(t, m.busy)
}
