package gateway

import (
	"log/slog"
	"slices"
	"strings"

	"berth/onboard/gateway/egress"
	"berth/onboard/gateway/environment"
	"berth/onboard/inference/router"
	"berth/runtime/link"
)

// ServeModel serves a model to a sandbox that has no gateway, for as long as its link lasts, and returns the
// environment variables that point programs at the model. The key stays in this process. Once the sandbox has
// ended, traffic says how its requests fared.
func ServeModel(client *link.Client, models *router.Router) (env []string, traffic func() Traffic) {
	watched := new(watches)
	traffic = watched.begin()
	log, routes := slog.New(slog.DiscardHandler), &config{router: models}
	server := egress.NewServer(newInferenceHandler(func() *config { return routes }, watched, log), log)
	listener := client.Listen(link.Inference, egress.MaxConnections)
	go func() {
		defer server.Close()
		_ = server.Serve(listener)
	}()
	return slices.DeleteFunc(environment.PortVariables(),
		func(pair string) bool { return strings.Contains(strings.ToUpper(pair), "_PROXY=") }), traffic
}
