package gateway

import (
	"fmt"
	"log/slog"
	"net/http"

	"berth/runtime/link"
)

// proxyHandler is the sandbox's way out, which is closed.
type proxyHandler struct {
	inference http.Handler
	log       *slog.Logger
}

func (h proxyHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Some clients, such as BusyBox's wget, ignore NO_PROXY.
	if r.Host == link.InferenceAddr && r.Method != http.MethodConnect {
		h.inference.ServeHTTP(w, r)
		return
	}
	host := fmt.Sprintf("%.260s", r.Host)
	h.log.Info("egress denied", "host", host)
	http.Error(w, "berth: this sandbox may not connect to "+host, http.StatusForbidden)
}
