package bwrap

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal"
	"berth/journal/home"
)

func TestRemovingANamesFilesClearsWhatAThrowawayHasLeft(t *testing.T) {
	h := home.At(t.TempDir())
	left := filepath.Join(h.Throwaways(), home.NewID())
	require.NoError(t, journal.Touch(left+"/lock"))

	require.NoError(t, New(h, "").RemoveFiles(t.Context(), "demo"))
	assert.NoDirExists(t, left)
}
