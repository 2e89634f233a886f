package tui

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"berth/onboard/fault"
	"berth/onboard/manage"
	"berth/onboard/policy"
)

// Policy writes each egress rule, with a line for each host of a preset, and each forwarded port.
func Policy(w io.Writer, p manage.Policy) {
	if len(p.Rules) == 0 && len(p.Forwards) == 0 {
		PolicyInBrief(w, p)
		return
	}

	rows := [][]string{{"RULE", "SOURCE", "HOSTS"}}
	for _, r := range p.Rules {
		if len(r.Hosts) == 0 {
			rows = append(rows, []string{string(r.Rule), r.Source, "-"})
			continue
		}
		rows = append(rows, []string{string(r.Rule), r.Source, r.Hosts[0]})
		for _, host := range r.Hosts[1:] {
			rows = append(rows, []string{"", "", host})
		}
	}
	for _, f := range p.Forwards {
		rows = append(rows, []string{"--forward " + f.String(), "onboard", "-"})
	}
	table(w, rows)
}

// PolicyInBrief writes the rules and the forwarded ports in one line.
func PolicyInBrief(w io.Writer, p manage.Policy) {
	var allowed []string
	for _, r := range p.Rules {
		allowed = append(allowed, string(r.Rule))
	}
	for _, f := range p.Forwards {
		allowed = append(allowed, "--forward "+f.String())
	}

	if len(allowed) == 0 {
		fmt.Fprintf(w, "%s may connect to nothing. Change that with `berth policy allow %[1]s RULE`.\n", p.Name)
		return
	}
	fmt.Fprintf(w, "%s may connect to: %s\n", p.Name, line(strings.Join(allowed, ", ")))
}

// Denials writes a line for each connection or request that was denied, with the command that would allow it.
func Denials(w io.Writer, name string, denied []manage.Denied) {
	if len(denied) == 0 {
		fmt.Fprintf(w, "%s has no blocked connections.\n", name)
		return
	}
	rows := [][]string{{"HOST", "PORT", "COUNT", "LAST", "TO ALLOW IT"}}
	for _, d := range denied {
		command := fault.Quote("berth", "policy", "allow", name, string(d.Allow))
		if d.Private {
			command += " # " + notPublic
		}
		port := strconv.Itoa(d.Port)
		if d.Allow == policy.ProviderTools {
			port, command = "-", command+" # the provider may then reach any host"
		}
		rows = append(rows, []string{d.Host, port, strconv.Itoa(d.Count), clock(d.Last, time.DateTime), command})
	}
	table(w, rows)
}

const notPublic = "not a public address"
