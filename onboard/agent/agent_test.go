package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/registry"
)

func TestAnAgentIsFoundByNameAndVersion(t *testing.T) {
	for _, text := range []string{Default, "Basic", "basic@1"} {
		a, err := LookUp(text)
		require.NoError(t, err)
		assert.Equal(t, "basic", a.Name)
	}
	for _, text := range []string{"", "basic@", "basic@2", "basics"} {
		_, err := LookUp(text)
		require.ErrorContains(t, err, "basic@1", text)
	}
}

func TestAnAgentSpeaksTheEndpointsFirstAPIThatItKnows(t *testing.T) {
	a, err := LookUp(Default)
	require.NoError(t, err)
	api, err := a.API(registry.Probe{APIs: []registry.API{registry.Responses, registry.Messages, registry.Chat}})
	require.NoError(t, err)
	assert.Equal(t, registry.Messages, api)
	_, err = a.API(registry.Probe{APIs: []registry.API{registry.Responses}})
	require.ErrorIs(t, err, ErrNoSharedAPI)
}
