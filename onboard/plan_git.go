package onboard

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"berth/fingerprint"
	"berth/registry"
	"berth/runtime/link"
)

// The limits on asking the host's git who its user is.
const (
	gitPatience = 5 * time.Second
	maxGitName  = 256
)

// git records whose name goes on commits. Only a request that names a secret or
// a writable mount is about the user's repositories, so no other reads it.
func (p *planner) git(ctx context.Context) error {
	settings, mounts := &p.plan.Settings, p.plan.Inputs.Mounts
	writable := slices.IndexFunc(mounts, func(m fingerprint.Mount) bool { return m.Writable })
	switch {
	case writable < 0 && len(settings.Handed) == 0:
		settings.Git = registry.GitUser{}
	case writable >= 0 && p.options.names("mount"), len(settings.Handed) > 0 && p.options.names("secret"):
		dirs := []string{"/"}
		if writable >= 0 { // many have another address for the repositories of their work
			dirs = []string{mounts[writable].Host, "/"}
		}
		for _, dir := range dirs {
			if user := p.gitUser(ctx, dir); user != (registry.GitUser{}) {
				settings.Git = user
				break
			}
		}
	}
	return context.Cause(ctx)
}

// gitUser is zero where there is no git, or it knows nobody. `git config` runs nothing that a repository names.
func (p *planner) gitUser(ctx context.Context, dir string) (user registry.GitUser) {
	ctx, cancel := context.WithTimeout(ctx, gitPatience)
	defer cancel()
	output := &link.Capture{Limit: 16 << 10}
	cmd := exec.CommandContext(ctx, "git", "config", "--null", "--get-regexp", `^user\.(name|email)$`)
	cmd.Dir, cmd.Stdout, cmd.WaitDelay, cmd.Env = dir, output, time.Second, []string{"PATH=" + os.Getenv("PATH")}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"} {
		if value := p.Getenv(name); value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	if cmd.Run() != nil {
		return user
	}
	for entry := range strings.SplitSeq(output.String(), "\x00") {
		switch key, value, _ := strings.Cut(entry, "\n"); {
		case len(value) > maxGitName || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
			p.warn("git's " + key + " is not one short line of UTF-8 text, so the sandbox does not get it")
		case key == "user.name":
			user.Name = value
		case key == "user.email":
			user.Email = value
		}
	}
	return user
}
