// Package guest is the first process of a sandbox: it locks itself down, reports
// what it sees, runs commands for the host and carries two ports over the link.
package guest

// The first word after "guest" on the command line.
const (
	// ModeServe takes links on the listener that the host made. A second word is
	// the uid to change to.
	ModeServe = "serve"
	// ModeTrial locks down as ModeServe does, prints the evidence and exits.
	ModeTrial = "trial"
	// ModeAwait takes links from processes that the engine starts in ModeHandOver.
	ModeAwait = "await"
	// ModeOnce serves one link, on stdin and stdout, and ends with it. A second word
	// is the uid to change to, who gets the workspace and the home folder.
	ModeOnce = "once"
	// ModeHandOver gives its stdin and stdout to the guest as a link.
	ModeHandOver = "hand-over"
	// ModeMakeFolders makes the folders that the other words name, and exits.
	ModeMakeFolders = "make-folders"
)
