package environment

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/credential"
	"berth/registry"
)

func settingsWithCredentials(t *testing.T, typed string) registry.Settings {
	all, err := credential.Parse(func(string) bool { return true }, typed)
	require.NoError(t, err)
	return registry.Settings{Credentials: all}
}

func TestGitSendsEachHostItsOwnPlaceholder(t *testing.T) {
	settings := settingsWithCredentials(t, "A@github.com GITHUB_TOKEN GH_TOKEN GITLAB_TOKEN@lab.test B@git.test:8443")
	config := filepath.Join(t.TempDir(), "gitconfig")
	require.NoError(t, os.WriteFile(config, []byte(gitSetup(settings).Files[0].Text), 0o600))

	git := func(input string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(input)
		cmd.Env = append(placeholderVariables(settings.Credentials),
			"PATH="+os.Getenv("PATH"), "GIT_CONFIG_SYSTEM="+config, "GIT_TERMINAL_PROMPT=0")
		output, _ := cmd.CombinedOutput()
		return string(output)
	}

	for host, want := range map[string]string{
		"github.com":    "username=x-access-token\npassword=" + credential.Placeholder("GH_TOKEN"),
		"lab.test":      "username=oauth2\npassword=" + credential.Placeholder("GITLAB_TOKEN"),
		"git.test:8443": "username=x-access-token\npassword=" + credential.Placeholder("B"),
		"git.test":      "could not read Username",
	} {
		assert.Contains(t, git("url=https://"+host+"/a.git\n", "credential", "fill"), want)
	}
	assert.Equal(t, "https://git.test:8443/a.git\n", git("", "ls-remote", "--get-url", "git@git.test:a.git"))
	assert.Equal(t, "https://github.com/a.git\n", git("", "ls-remote", "--get-url", "ssh://git@github.com/a.git"))
}

func TestNPMIsGivenThePlaceholdersOfItsHosts(t *testing.T) {
	assert.Equal(t, map[string]string{
		"//registry.npmjs.org/:_authToken":   credential.Placeholder("NPM_TOKEN"),
		"//registry.yarnpkg.com/:_authToken": credential.Placeholder("NPM_TOKEN"),
		"//npm.test:8443/:_authToken":        credential.Placeholder("A"),
		"cafile":                             bundleFile,
	}, npmSettings(settingsWithCredentials(t, "NPM_TOKEN GH_TOKEN A@npm.test:8443 A@registry.npmjs.org")))
}
