package router

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"berth/journal/home"
	"berth/onboard/inference"
	"berth/registry"
)

// A stubEndpoint speaks one API, and keeps what it was sent.
type stubEndpoint struct {
	route registry.Route

	mu      sync.Mutex
	handler http.HandlerFunc
	bodies  []string
	headers []http.Header
}

// newStubEndpoint serves a model whose key is stubKey(model).
func newStubEndpoint(t *testing.T, api registry.API, model string, handler http.HandlerFunc) *stubEndpoint {
	e := &stubEndpoint{handler: handler}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e.mu.Lock()
		e.bodies, e.headers = append(e.bodies, string(body)), append(e.headers, r.Header)
		answer := e.handler
		e.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	e.route = registry.Route{
		Provider: "openai-compatible", Endpoint: server.URL + "/v1", Model: model, Key: home.SecretID(stubKey(model)),
		Probe: registry.Probe{APIs: []registry.API{api}},
	}
	return e
}

func stubKey(model string) string { return "sk-" + model + "-0123456789abcdef" }

func (e *stubEndpoint) set(handler http.HandlerFunc) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.handler = handler
}

func (e *stubEndpoint) count() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.bodies)
}

func (e *stubEndpoint) last() (string, http.Header) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.bodies[len(e.bodies)-1], e.headers[len(e.headers)-1]
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", jsonType)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func streaming(events ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", streamType)
		for _, data := range events {
			fmt.Fprintf(w, "data: %s\n\n", data)
			_ = http.NewResponseController(w).Flush()
		}
	}
}

// chatSaying streams a chat completion, a piece in each chunk.
func chatSaying(pieces ...string) http.HandlerFunc {
	var events []string
	for _, piece := range pieces {
		events = append(events, fmt.Sprintf(`{"choices":[{"delta":{"content":%q}}]}`, piece))
	}
	return streaming(append(events, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`, "[DONE]")...)
}

// routerOver reads each secret's value from its id.
func routerOver(t *testing.T, endpoints ...*stubEndpoint) *Router {
	settings := registry.Settings{Route: endpoints[0].route, ProbeTimeout: registry.Duration(time.Minute)}
	for _, e := range endpoints[1:] {
		settings.Fallbacks = append(settings.Fallbacks, e.route)
	}
	return routerWith(t, Config{Settings: settings})
}

func routerWith(t testing.TB, config Config) *Router {
	config.Read = func(id home.SecretID) (home.Secret, error) { return home.NewSecret(string(id)), nil }
	r, err := New(config)
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

type received struct {
	status int
	body   string
	*Outcome
}

const helloRequest = `{"stream":true,"max_tokens":9,"messages":[{"role":"user","content":"hello"}]}`

func callOf(api registry.API, body string) Call {
	return Call{API: api, Path: inference.PathOf(api), Header: http.Header{}, Body: []byte(body)}
}

// exchange sends a call and reads all of its answer. An error becomes the body.
func exchange(t testing.TB, r *Router, call Call) received {
	call.Outcome = new(Outcome)
	answer, err := r.Send(t.Context(), call)
	if err != nil {
		return received{0, err.Error(), call.Outcome}
	}
	defer answer.Body.Close()
	var body strings.Builder
	_, _ = io.Copy(&body, answer.Body) // The outcome tells of an answer that broke.
	return received{answer.StatusCode, body.String(), call.Outcome}
}
