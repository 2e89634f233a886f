package tui

import (
	"fmt"
	"io"
	"slices"

	"berth/onboard/report"
)

// Ready prints the result of a successful onboarding, and what to try next.
func Ready(w io.Writer, r report.Result) {
	if r.DryRun {
		fmt.Fprintf(w, "This was a dry run for %s: nothing was changed.\n", r.Name)
		return
	}
	if r.Status != report.StatusReady {
		fmt.Fprintf(w, "%s has no unfinished session now, and no sandbox.\n", r.Name)
		return
	}
	fmt.Fprintf(w, "%s is ready: the %s agent on %s, with %s.\n", r.Name, line(r.Sandbox.Agent),
		line(r.Sandbox.Runtime), model(r.Route))
	for _, step := range r.Steps {
		if step.Action == report.Create {
			if r.Sandbox.Launches {
				fmt.Fprintf(w, "  Open it:       berth launch %s\n", r.Name)
			}
			fmt.Fprintf(w, "  Ask it:        berth ask %s \"What is in your workspace?\"\n  Open a shell:  "+
				"berth connect %[1]s\n", r.Name)
			if r.Repo.Dir != "" {
				fmt.Fprintf(w, "  See its work:  berth diff %s\n", r.Name)
				fmt.Fprintf(w, "  Keep its work: berth pull %s && git merge berth/%[1]s\n", r.Name)
			}
		}
	}
	for _, p := range r.Ports {
		fmt.Fprintf(w, "  Port:          %s\n", port(p))
	}
	for _, f := range r.Forwards {
		fmt.Fprintf(w, "  Forward:       %s\n", forward(f))
	}
	for _, c := range r.Credentials {
		fmt.Fprintf(w, "  Credential:    %s\n", line(credentialUse(c)))
	}
	for _, service := range r.Services {
		fmt.Fprintf(w, "  Service:       %s\n", line(service.String()))
	}
	for _, c := range r.Channels {
		fmt.Fprintf(w, "  Write to it:   %s on %s\n", line(c.Bot), line(c.Name))
	}
	if r.Pairing != nil {
		Pairing(w, r.Pairing)
	} else if slices.ContainsFunc(r.Channels, isClosed) {
		fmt.Fprintf(w, "  Nobody may write to it yet: `berth pair %s` makes a code to send to the bot.\n", r.Name)
	}
}

// Outcome says in a sentence how a start, a restart or a stop that succeeded has left a sandbox.
func Outcome(r report.Result) string {
	if r.Error != nil {
		return fmt.Sprintf("%s has started, but its status is %s.", r.Name, r.Status)
	}
	return fmt.Sprintf("%s is %s.", r.Name, r.Status)
}

// isClosed reports whether nobody is allowed to write to a channel's bot yet.
func isClosed(c report.ChannelResult) bool { return len(c.Allowed)+len(c.Paired) == 0 }

// Pairing writes a code, and what to do with it.
func Pairing(w io.Writer, p *report.Pairing) {
	fmt.Fprintf(w, "Pairing code: %s\nWhoever sends it to the bot by %s may talk to the agent from then on.\n",
		p.Code, clock(p.Expires, "15:04"))
	for _, link := range p.Links {
		fmt.Fprintf(w, "This link sends it: %s\n", line(link))
	}
}
