package session

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal/home"
	"berth/registry"
)

func TestANewAttemptStartsOverAndForgetsTheFailure(t *testing.T) {
	s := begin(t, Open(home.At(t.TempDir())), "demo", Attempt{Number: 1})
	require.NoError(t, s.Note(Move{From: Preflight, To: Failed, Failure: &Failure{Code: "c"}}))
	assert.Equal(t, Failed, s.State)
	require.NoError(t, s.Append(Attempt{Number: 2}))
	assert.Equal(t, Preflight, s.State)
	assert.Equal(t, 2, s.Attempt)
	assert.Nil(t, s.Failure)
}

func TestASessionIsUnfinishedUntilReadyOrRetiredAndDuringADestroy(t *testing.T) {
	for state, want := range map[State]bool{New: true, Sandbox: true, Paused: true, Failed: true, Ready: false, Retired: false} {
		assert.Equal(t, want, (&Session{State: state}).Unfinished(), state)
		assert.True(t, (&Session{State: state, Destroy: &Destroy{}}).Unfinished(), state)
	}
	assert.False(t, (*Session)(nil).Unfinished())
}

func TestConsentEndsWhenAnotherSandboxIsPublished(t *testing.T) {
	plan := Plan{Consent: &Consent{Replaces: "old"}}
	assert.True(t, plan.Recreates(registry.Row{Sandbox: registry.Sandbox{ID: "old"}}))
	assert.False(t, plan.Recreates(registry.Row{Sandbox: registry.Sandbox{ID: "new"}}))
}
