package npm

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// homeWith makes a home folder with files, and returns its environment with more variables.
func homeWith(t *testing.T, files map[string]string, variables ...string) func(string) string {
	t.Helper()
	env := map[string]string{"HOME": t.TempDir()}
	for name, content := range files {
		path := filepath.Join(env["HOME"], name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	}
	for _, pair := range variables {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = strings.ReplaceAll(value, "$HOME", env["HOME"])
	}
	return func(name string) string { return env[name] }
}

func settingsOf(t *testing.T, npmrc string, variables ...string) Settings {
	t.Helper()
	s, err := ReadSettings(homeWith(t, map[string]string{".npmrc": npmrc}, variables...))
	require.NoError(t, err)
	return s
}

func TestAnNpmrcIsReadAsPeopleSaveIt(t *testing.T) {
	const plain = "registry=https://npm.example/a/\n//npm.example/a/:_authToken=t0k=\n"
	for name, npmrc := range map[string]string{
		"plain":              plain,
		"from Windows":       "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"from PowerShell":    "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"spaced and quoted":  "  registry = \"https://npm.example/a/\"  \n\t\"//npm.example/a/:_authToken\" = 't0k='",
		"with comments":      "; registry=https://old.example/\nregistry=https://npm.example/a/ # ours\n//npm.example/a/:_authToken=t0k= ; mine\n#registry=x",
		"without slashes":    "registry=https://npm.example/a\n//npm.example/a:_authToken=t0k=",
		"set twice":          "registry=https://old.example/\nfund\n" + plain,
		"with the port":      "registry=https://NPM.example:443/a/\n//npm.example/a/:_authToken=t0k=",
		"with variables":     "registry=https://${HOST}/a/${UNSET?}\n//${HOST}/a/:_authToken=${TOKEN}",
		"for the whole host": "registry=https://npm.example/a/\n//npm.example/:_authToken=t0k=",
		"before a section":   plain + "[other]\nregistry=https://old.example/",
	} {
		t.Run(name, func(t *testing.T) {
			s := settingsOf(t, npmrc, "HOST=npm.example", "TOKEN=t0k=\n")
			assert.Equal(t, "https://npm.example/a/", s.Registry)
			assert.Equal(t, "Bearer t0k=", s.login(s.Registry+"ink"))
		})
	}
}

func TestEachKindOfLoginBecomesAHeader(t *testing.T) {
	for _, npmrc := range []string{
		"registry=https://me:p%40ss@npm.example/",
		"registry=https://npm.example/\n_auth=bWU6cEBzcw==",
		"registry=https://npm.example/\n//npm.example/:_auth=\"bWU6cEBzcw==\"",
		"registry=https://npm.example/\n//npm.example/:username=me\n//npm.example/:_password=cEBzcw==",
	} {
		s := settingsOf(t, npmrc)
		assert.Equal(t, "https://npm.example/", s.Registry, npmrc)
		assert.Equal(t, "Basic bWU6cEBzcw==", s.login(s.Registry), npmrc)
	}
}

func TestOnlyTheLoginsOfRegistriesInUseAreKept(t *testing.T) {
	s := settingsOf(t, `@corp:registry=https://corp.example/npm
//corp.example/npm/:_authToken=corp
//corp.example.other/:_authToken=other
//registry.npmjs.org/:_authToken=${UNSET}`)
	assert.Equal(t, map[string]string{"//corp.example/npm/": "Bearer corp"}, s.Logins)
	assert.Equal(t, "https://corp.example/npm/", s.registryOf("@corp/ink"))
	assert.Equal(t, defaultRegistry, s.registryOf("@corporation/ink"))
}

func TestAVariableWinsOverTheUsersFileAndThatOverTheGlobalOne(t *testing.T) {
	files := map[string]string{"node/bin/node": "", "node/etc/npmrc": "registry=http://global", "own": "registry=http://user"}
	var variables []string
	for _, step := range [][2]string{
		{"PATH=$HOME/node/bin", "http://global/"},
		{"npm_config_userconfig=~/own", "http://user/"},
		{"NPM_CONFIG_REGISTRY=http://variable", "http://variable/"},
	} {
		variables = append(variables, step[0])
		s, err := ReadSettings(homeWith(t, files, variables...))
		require.NoError(t, err)
		assert.Equal(t, step[1], s.Registry)
	}
}

func TestAProxyAndAPrivateCAAreTakenOver(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	open := func(npmrc string) error {
		s, err := ReadSettings(homeWith(t, map[string]string{".npmrc": "registry=" + server.URL + "\n" + npmrc, "ca.pem": ca}))
		require.NoError(t, err)
		u := newUpstream(s, nil)
		source, err := u.open(t.Context(), u.packument("ink"))
		if err == nil {
			source.Close()
		}
		return err
	}
	require.ErrorIs(t, open(""), ErrRefused)
	require.NoError(t, open("cafile=~/ca.pem"))
	require.NoError(t, open(`ca[]="`+strings.ReplaceAll(ca, "\n", `\n`)+`"`))

	s := settingsOf(t, "proxy=http://old:1\nhttps-proxy=http://me:secret@proxy.example:3128\nnoproxy[]=a.example\nnoproxy[]=b.example, c.example")
	assert.Equal(t, "http://me:secret@proxy.example:3128", s.Proxy)
	assert.Equal(t, "a.example,b.example,c.example", s.NoProxy)
}

func TestBadSettingsAreRefusedWithTheCauseAndWithoutAPassword(t *testing.T) {
	for cause, files := range map[string]map[string]string{
		"registry is not a URL":       {".npmrc": "registry=me:hunter2@npm.example"},
		"@corp:registry is not a URL": {".npmrc": "@corp:registry=${UNSET}"},
		"the limit of 4 MiB":          {".npmrc": strings.Repeat("#", maxFile+1)},
		".npmrc is not a file":        {".npmrc/inside": ""},
		"ca.pem":                      {".npmrc": "cafile=~/ca.pem", "ca.pem": "hunter2"},
	} {
		_, err := ReadSettings(homeWith(t, files))
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestRegistriesAreReadWithoutTheCertificates(t *testing.T) {
	files := map[string]string{".npmrc": "registry=https://npm.example/\ncafile=~/ca.pem", "ca.pem": "damaged"}
	s, err := ReadRegistries(homeWith(t, files))
	require.NoError(t, err)
	assert.Equal(t, "https://npm.example/", s.Registry)
}
