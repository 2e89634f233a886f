package guard

import "slices"

// toolFolders hold settings or hooks that a tool on the host obeys without being asked to.
var toolFolders = [...]string{
	".claude", ".codex", ".cursor", ".devcontainer", ".gemini", ".githooks", ".husky", ".idea", ".opencode",
	".vscode", ".zed",
}

// dependencyFolders are filled and emptied by package managers. No tool obeys a toolFolder that came with a
// package, and a read-only one would make the next install fail.
var dependencyFolders = [...]string{"node_modules", "site-packages", "dist-packages"}

// gitsOwnFolders are those in a git folder that git reads, as gitrepository-layout(5) lists them.
var gitsOwnFolders = [...]string{
	"branches", "common", "hooks", "info", "logs", "modules", "objects", "refs", "reftable", "remotes", "rr-cache",
	"worktrees",
}

// commandKeys are the git settings, without their subsection, whose value is a command that git runs.
var commandKeys = [...]string{
	"core.askpass", "core.editor", "core.fsmonitor", "core.gitproxy", "core.pager", "core.sshcommand",
	"credential.helper", "diff.command", "diff.external", "diff.textconv", "filter.clean", "filter.process",
	"filter.smudge", "gpg.program", "hook.command", "interactive.difffilter", "merge.driver", "sequence.editor",
}

// shownKeys are the settings that git needs to read a repository. A view has no others, because almost any
// setting can hold a credential.
var shownKeys = [...]string{
	"branch.merge", "branch.remote", "core.abbrev", "core.autocrlf", "core.bare", "core.eol", "core.filemode",
	"core.ignorecase", "core.precomposeunicode", "core.repositoryformatversion", "core.sparsecheckout",
	"core.sparsecheckoutcone", "core.symlinks", "extensions.compatobjectformat", "extensions.objectformat",
	"extensions.partialclone", "extensions.refstorage", "extensions.worktreeconfig", "index.sparse", "remote.fetch",
	"remote.promisor", "remote.url", "status.showuntrackedfiles", "submodule.active", "submodule.ignore",
	"submodule.url",
}

// IsToolFolder reports whether a tool on the host obeys what is in a folder with this name.
func IsToolFolder(name string) bool { return slices.Contains(toolFolders[:], name) }
