package destroy

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal"
	"berth/journal/home"
	"berth/onboard/fault"
	"berth/onboard/state"
)

func TestTheRemedyOfAnInterruptedDestroyKeepsItsFlags(t *testing.T) {
	store := state.Store{Home: home.At(t.TempDir()), Getenv: func(string) string { return "" }}
	require.NoError(t, journal.Touch(store.Home.NameLock("prod")))
	require.NoError(t, journal.Touch(store.Rows().Path("prod")))
	held, err := journal.TryLock(store.Home.NameLock("prod"))
	require.NoError(t, err)
	defer held.Unlock()
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(fault.Interrupted{Signal: 2})

	result := Run(ctx, store, Request{Name: "prod", Force: true, Wait: time.Hour})
	require.NotNil(t, result.Error)
	assert.Equal(t, "berth destroy prod --yes --force --wait 1h", fault.Quote(result.Error.Remedy.Command...))
}
