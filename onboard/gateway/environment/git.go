package environment

import (
	"fmt"
	"slices"
	"strings"

	"berth/onboard/credential"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/gitfile"
	"berth/runtime/link"
)

// anyHostToken answers for every host that has no token of its own.
const anyHostToken = "GIT_TOKEN"

// anyHostUser is the name that goes with a token to a host of no well-known service, as the shell expands it.
const anyHostUser = "${GIT_USERNAME:-" + credential.DefaultGitUser + "}"

// OfflineGit is git's setup for a throwaway that has no network, and so gets none of the tokens.
func OfflineGit(settings registry.Settings) link.Setup {
	settings.Handed, settings.Credentials = nil, nil
	return gitSetup(settings)
}

// gitSetup stands in for the system's config, so that what the user sets inside still wins. It refers to tokens by
// their variables, and never contains their values.
func gitSetup(settings registry.Settings) link.Setup {
	const system = runtime.ConfigDir + "/gitconfig"
	var config gitConfig
	config.set("include", "", "path", "/etc/gitconfig")
	config.set("http", "", "sslCAInfo", bundleFile)
	// A mount may belong to another user id. Git's ownership check protects nothing here, since the sandbox has one
	// user.
	config.set("safe", "", "directory", "*")
	config.set("user", "", "name", settings.Git.Name)
	config.set("user", "", "email", settings.Git.Email)

	// Git takes the first helper that answers, and a host with a credential refuses any other token.
	config.addCredentials(settings.Credentials)

	handed := func(variable string) bool { return settings.Handed[variable] != "" }
	for _, forge := range []credential.Service{credential.ServiceOf("GH_TOKEN"), credential.ServiceOf("GITLAB_TOKEN")} {
		host, own := credential.Authority(forge.GitHost), slices.IndexFunc(forge.Variables, handed)
		if own >= 0 {
			config.set("credential", "https://"+host, "helper", credentialHelper(forge.GitUser, forge.Variables[own]))
		}
		if own >= 0 || handed(anyHostToken) { // the sandbox has no SSH key
			config.useHTTPS("https://"+host, host)
		}
	}
	if handed(anyHostToken) {
		config.set("credential", "", "helper", credentialHelper(anyHostUser, anyHostToken))
	}
	return link.Setup{Env: []string{"GIT_CONFIG_SYSTEM=" + system},
		Files: []link.File{{Path: system, Text: gitfile.FormatConfig(config)}}}
}

func credentialHelper(user, variable string) string {
	return fmt.Sprintf(`!f() { if test "$1" = get; then printf 'username=%%s\npassword=%%s\n' "%s" "$%s"; fi; }; f`,
		user, variable)
}

type gitConfig []gitfile.Setting

// useHTTPS leads a host's SSH addresses to a site.
func (c *gitConfig) useHTTPS(site, host string) {
	c.set("url", site+"/", "insteadOf", "git@"+host+":")
	c.set("url", site+"/", "insteadOf", "ssh://git@"+host+"/")
}

// set adds a value, unless it is empty.
func (c *gitConfig) set(section, subsection, name, value string) {
	if value != "" {
		*c = append(*c, gitfile.Setting{Section: section, Subsection: subsection, Name: strings.ToLower(name),
			Value: value})
	}
}
