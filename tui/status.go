package tui

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"berth/onboard/report"
)

// List writes a line for each sandbox.
func List(w io.Writer, results []report.Result) {
	if len(results) == 0 {
		fmt.Fprintln(w, "There are no sandboxes. Make one with `berth onboard NAME --provider echo`.")
		return
	}
	rows := [][]string{{"NAME", "STATUS", "RUNTIME", "AGENT", "MODEL"}}
	for _, r := range results {
		rows = append(rows, []string{r.Name, string(r.Status), cmp.Or(r.Sandbox.Runtime, "-"),
			cmp.Or(r.Sandbox.Agent, "-"), model(r.Route)})
	}
	addIfAny := func(heading string, value func(report.Result) string) {
		if slices.ContainsFunc(results, func(r report.Result) bool { return value(r) != "" }) {
			rows[0] = append(rows[0], heading)
			for i, r := range results {
				rows[i+1] = append(rows[i+1], cmp.Or(value(r), "-"))
			}
		}
	}
	addIfAny("NAMESPACE", func(r report.Result) string { return r.Sandbox.Cluster.Namespace })
	addIfAny("REPO", func(r report.Result) string { return r.Repo.Dir })
	table(w, rows)
}

// Status writes all that is known of one sandbox.
func Status(w io.Writer, r report.Result) {
	rows := [][]string{{"name", r.Name}, {"status", string(r.Status)}}
	add := func(label, value string, applies bool) {
		if applies {
			rows = append(rows, []string{label, value})
		}
	}
	s := r.Sandbox
	add("sandbox", s.ID+" on "+s.Runtime, s.ID != "")
	add("cluster", cluster(s.Cluster), s.Cluster.Server != "")
	add("storage", storage(s.Cluster), s.Cluster.Server != "")
	add("image", s.Image, s.Image != "")
	add("agent", s.Agent, s.Agent != "")
	add("repo", clone(r.Repo), r.Repo.Dir != "")
	add("interface", r.DescribeInterfaces(), len(r.Interfaces) > 0)
	add("limits", s.DescribeLimits(), s.Limits != nil)
	add("gpu", fmt.Sprintf("%s, %s", s.GPU.Mode, s.GPU.Proof), s.GPU.Mode != "")
	add("model", model(r.Route)+routeState(r.Route), r.Route.Provider != "")
	add("endpoint", r.Route.Endpoint, r.Route.Endpoint != "")
	for _, route := range r.Fallbacks {
		add("fallback", routeAt(route), true)
	}
	add("usage", fmt.Sprint(r.Usage), r.Usage != nil)
	add("budget", fmt.Sprint(r.Budget), r.Budget != nil)
	add("gateway", fmt.Sprint("process ", r.Gateway.PID), r.Gateway.PID != 0)
	add("watcher", fmt.Sprintf("process %d restarts the gateway if it fails", r.Gateway.WatcherPID),
		r.Gateway.WatcherPID != 0)
	for _, p := range r.Ports {
		add("port", port(p), true)
	}
	for _, service := range r.Services {
		add("service", service.String(), true)
	}
	for _, f := range r.Forwards {
		add("forward", forward(f), true)
	}
	for _, c := range r.Credentials {
		add("credential", credentialUse(c), true)
	}
	for _, c := range r.Channels {
		add(c.Name, channel(c), true)
		add("", "nobody may write to it yet: `berth pair "+r.Name+"` makes a code", isClosed(c))
		add("", "allowed: "+strings.Join(c.Allowed, ", "), len(c.Allowed) > 0)
		add("", "paired: "+strings.Join(c.Paired, ", "), len(c.Paired) > 0)
	}
	for _, warning := range r.Warnings {
		add("warning", warning, true)
	}
	add("session", fmt.Sprintf("%s, attempt %d", r.Session, r.Attempt), r.Session != "")
	table(w, rows)
	printProblem(w, r.Error)
}
