package npm

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheSampleOfStoredSettingsOpensAndANewerOneDoesNot(t *testing.T) {
	sample, err := os.ReadFile("../../../testdata/formats/v1/agent/npm.json")
	require.NoError(t, err)
	settings, err := StoredSettings(string(sample))
	require.NoError(t, err)
	assert.Equal(t, Settings{
		Version: 1, Registry: "https://npm.example/all/", Scopes: map[string]string{"@team": "https://team.example/"},
		Logins: map[string]string{"//team.example/": "Bearer dummy"}, Proxy: "http://proxy.example:3128", NoProxy: "team.example",
	}, settings)
	_, err = StoredSettings(strings.Replace(string(sample), `"version":1`, `"version":2`, 1))
	assert.ErrorContains(t, err, "newer")
}
