package npm

import (
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// machine writes files below a home folder, for which "$HOME" stands in the variables.
func machine(t *testing.T, files, variables map[string]string) func(string) string {
	home := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(home+"/"+name), 0o755))
		require.NoError(t, os.WriteFile(home+"/"+name, []byte(content), 0o755))
	}
	return func(name string) string {
		if name == "HOME" {
			return home
		}
		return strings.ReplaceAll(variables[name], "$HOME", home)
	}
}

func certificateOf(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func TestAnNpmrcIsReadAsPeopleSaveIt(t *testing.T) {
	s, err := ReadSettings(machine(t, map[string]string{".npmrc": strings.Join([]string{
		"\uFEFFregistry = \"https://Main.example:443/npm\" ; ours", "# registry=https://old.example",
		"@corp:registry='https://corp.example/a/'", "@old:registry=http://me:pass@old.example",
		"//main.example/npm/:_authToken=${TOKEN} # a note", "//corp.example/:username=me", "//corp.example/:_password=c2VjcmV0",
		"//corp.example/b/:_authToken=${UNSET}", "//other.example/:_authToken=unrelated",
		"https-proxy=http://me:p%40ss@proxy.example:3128", "noproxy[]=a.example", "noproxy[]=b.example",
	}, "\r\n")}, map[string]string{"TOKEN": "dummy-token\n"}))
	require.NoError(t, err)
	assert.Equal(t, Settings{
		Version: 1, Registry: "https://main.example/npm/",
		Scopes: map[string]string{"@corp": "https://corp.example/a/", "@old": "http://old.example/"},
		Logins: map[string]string{"//main.example/npm/": "Bearer dummy-token", "//corp.example/": "Basic bWU6c2VjcmV0", "//old.example/": "Basic bWU6cGFzcw=="},
		Proxy:  "http://me:p%40ss@proxy.example:3128", NoProxy: "a.example,b.example",
	}, s)
	assert.ElementsMatch(t, []string{"dummy-token", "bWU6c2VjcmV0", "secret", "bWU6cGFzcw==", "pass", "p@ss", "p%40ss"}, s.Secrets())
}

func TestVariablesComeBeforeTheUsersFileAndThatBeforeTheGlobalOne(t *testing.T) {
	files := map[string]string{"node/bin/node": "", "node/etc/npmrc": "registry=https://global.example", "own": "registry=https://user.example"}
	for want, variables := range map[string]map[string]string{
		DefaultRegistry:           {},
		"https://global.example/": {"PATH": "$HOME/node/bin"},
		"https://user.example/":   {"PATH": "$HOME/node/bin", "npm_config_userconfig": "~/own"},
		"https://upper.example/":  {"npm_config_userconfig": "$HOME/own", "NPM_CONFIG_REGISTRY": "https://upper.example"},
	} {
		s, err := ReadSettings(machine(t, files, variables))
		require.NoError(t, err)
		assert.Equal(t, want, s.Registry)
	}
}

func TestACertificateIsReadFromEachOfItsPlaces(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	ca := certificateOf(server)
	for _, npmrc := range []string{"cafile=~/ca.pem", "ca=" + string(quote(ca)), "ca[]=" + string(quote(ca))} {
		s, err := ReadSettings(machine(t, map[string]string{".npmrc": npmrc, "ca.pem": ca}, nil))
		require.NoError(t, err)
		assert.Equal(t, ca, s.CA, npmrc)
	}
	s, err := ReadSettings(machine(t, map[string]string{"ca.pem": ca}, map[string]string{"NODE_EXTRA_CA_CERTS": "$HOME/ca.pem"}))
	require.NoError(t, err)
	assert.Equal(t, ca, s.CA)
}

func TestBadSettingsNameTheirCauseAndNoSecret(t *testing.T) {
	for want, npmrc := range map[string]string{
		"registry is not a URL":    "registry=me:hunter2@host",
		"@a:registry is not a URL": "@a:registry=${UNSET}",
		"limit of 4 MiB":           strings.Repeat("#", maxFile+1),
		"holds no certificate":     "cafile=~/.npmrc",
	} {
		_, err := ReadSettings(machine(t, map[string]string{".npmrc": npmrc}, nil))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestSettingsOfTheFirstVersionStillOpen(t *testing.T) {
	var s Settings
	require.NoError(t, json.Unmarshal([]byte(`{"version":1,"registry":"https://a.example/","scopes":{"@b":"https://b.example/x/"},"logins":{"//b.example/":"Bearer t"}}`), &s))
	assert.Equal(t, "https://a.example/", s.registryOf("b"))
	assert.Equal(t, "Bearer t", s.login(s.registryOf("@b/c")))
}

func TestVersionsCompareAsNumbers(t *testing.T) {
	assert.True(t, fits("v24.16.0", "24.16"))
	assert.True(t, fits("100.0.0", "24"))
	assert.False(t, fits("24.9.0", "24.16"))
	assert.False(t, fits("", ""))
}
