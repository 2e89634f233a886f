package gateway

import (
	"fmt"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
)

// A forge is a git host whose token has a variable of its own.
type forge struct {
	host, user string
	variables  []string
}

func forges() []forge {
	return []forge{
		{"github.com", "x-access-token", []string{"GH_TOKEN", "GITHUB_TOKEN"}},
		{"gitlab.com", "oauth2", []string{"GITLAB_TOKEN"}},
	}
}

// anyHostToken answers for every host that has no token of its own.
const anyHostToken = "GIT_TOKEN"

// gitSetup stands in for the system's config, so that what the user sets inside still wins.
// It names the tokens' variables, and holds no value of theirs.
func gitSetup(settings registry.Settings, mounts ...fingerprint.Mount) link.Setup {
	const system, guarded = runtime.ConfigDir + "/gitconfig", runtime.ConfigDir + "/gitconfig-mounted"
	var config, mounted gitConfig
	config.set("include", "", "path", "/etc/gitconfig")
	// A mount may have another owner, and there is no second user inside to be wary of.
	config.set("safe", "", "directory", "*")
	config.set("user", "", "name", settings.Git.Name)
	config.set("user", "", "email", settings.Git.Email)

	handed := func(variable string) bool { return settings.Handed[variable] != "" }
	for _, f := range forges() {
		own := slices.IndexFunc(f.variables, handed)
		if own >= 0 {
			config.set("credential", "https://"+f.host, "helper", credentialHelper(f.user, f.variables[own]))
		}
		if own >= 0 || handed(anyHostToken) { // the sandbox has no SSH key
			config.set("url", "https://"+f.host+"/", "insteadOf", "git@"+f.host+":")
			config.set("url", "https://"+f.host+"/", "insteadOf", "ssh://git@"+f.host+"/")
		}
	}
	if handed(anyHostToken) {
		config.set("credential", "", "helper", credentialHelper("${GIT_USERNAME:-x-access-token}", anyHostToken))
	}

	// A mounted repository's config is read-only, so git must not try to note a branch's upstream there.
	mounted.set("branch", "", "autoSetupMerge", "false")
	mounted.set("push", "", "default", "current")
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?")
	for _, m := range mounts {
		if m.Writable {
			config.set("includeIf", "gitdir:"+literal.Replace(m.Guest)+"/", "path", guarded)
		}
	}
	return link.Setup{Env: []string{"GIT_CONFIG_SYSTEM=" + system},
		Files: []link.File{{Path: system, Text: config.String()}, {Path: guarded, Text: mounted.String()}}}
}

func credentialHelper(user, variable string) string {
	return fmt.Sprintf(`!f() { if test "$1" = get; then printf 'username=%%s\npassword=%%s\n' "%s" "$%s"; fi; }; f`, user, variable)
}

type gitConfig struct{ strings.Builder }

// set adds a value, unless it is empty.
func (c *gitConfig) set(section, subsection, key, value string) {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	if subsection != "" {
		section += ` "` + quote.Replace(subsection) + `"`
	}
	if value != "" {
		fmt.Fprintf(c, "[%s]\n\t%s = \"%s\"\n", section, key, quote.Replace(value))
	}
}
