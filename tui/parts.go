package tui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/docker/go-units"

	"berth/onboard/credential"
	"berth/onboard/policy"
	"berth/onboard/report"
	"berth/registry"
)

// The parts of a sandbox in words, which the results, the status and the dashboard share.

func credentialUse(c report.CredentialResult) string {
	var hosts []string
	for _, host := range c.Hosts {
		hosts = append(hosts, credential.Authority(host))
	}
	return c.Variable + " for " + strings.Join(hosts, ", ")
}

func forward(f registry.Forward) string {
	return fmt.Sprintf("port %d inside leads to %s", f.Guest, policy.Target{Host: f.Host, Port: f.Port})
}

func port(p registry.Port) string {
	return fmt.Sprintf("localhost:%d leads to port %d inside", p.Host, p.Guest)
}

func model(route report.RouteResult) string {
	switch route.Provider {
	case "":
		return "-"
	case "echo":
		return "no model (echo)"
	}
	return line(fmt.Sprintf("%s (%s)", cmp.Or(route.Model, "no model chosen yet"), route.Provider))
}

// routeAt describes a route on one line.
func routeAt(route report.RouteResult) string {
	return strings.TrimSuffix(model(route)+" at "+route.Endpoint, " at ") + routeState(route)
}

func routeState(route report.RouteResult) string {
	switch {
	case route.Failing != "":
		return ", failing: " + route.Failing
	case route.Serving:
		return ", serving"
	}
	return ""
}

func clone(r report.RepoResult) string { return r.Dir + ", cloned at " + r.Clone }

func cluster(c report.ClusterResult) string {
	if c.Context == "" {
		return "namespace " + c.Namespace + " at " + c.Server
	}
	return "namespace " + c.Namespace + " of " + c.Context + ", at " + c.Server
}

func storage(c report.ClusterResult) string {
	size := units.BytesSize(float64(c.Storage))
	if c.StorageClass == "" {
		return size + " of the default class"
	}
	return size + " of the class " + c.StorageClass
}

func channel(c report.ChannelResult) string {
	return strings.TrimSuffix(fmt.Sprintf("%s, as %s: %s", c.Status, c.Bot, c.Detail), ": ")
}
