package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"time"

	"berth/onboard/credential"
	"berth/onboard/internal/parameter"
)

// flushDelay lets a short answer leave in one write. An answer of unknown length is a stream, and is never delayed.
const flushDelay = 5 * time.Millisecond

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// relay sends an admitted request to its target, and the answer to the client.
func (x *exchange) relay(w http.ResponseWriter, r *http.Request, scheme string, transport http.RoundTripper) {
	// Both bodies may stream at once. HTTP/2 needs no asking.
	_ = http.NewResponseController(w).EnableFullDuplex()
	r = r.WithContext(x.ctx)
	body := &watchedBody{ReadCloser: r.Body}
	r.Body = body
	if x.inspected && r.Method == http.MethodPost {
		parameter.GuardBody(r, refuseOverride)
	}
	if r.ProtoMajor == 2 { // Its transport does not look at the context while it waits for more of the body.
		context.AfterFunc(x.ctx, func() { body.Close() })
	}

	// What is left of a body must not be read as the next request.
	closeIfUnread := func() {
		if r.ProtoMajor == 1 && r.ContentLength != 0 && !body.ended.Load() {
			w.Header().Set("Connection", "close")
		}
	}

	var streamed, finished bool
	defer func() {
		if !finished { // Before it closes an aborted connection, the server would wait for the rest of the request.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now())
		}
	}()
	(&httputil.ReverseProxy{
		Transport: x.credentials.Transport(x.target, transport), FlushInterval: flushDelay,
		ErrorLog: slog.NewLogLogger(x.log.Handler(), slog.LevelDebug),
		Rewrite: func(pr *httputil.ProxyRequest) {
			out := pr.Out
			out.URL.Scheme, out.URL.User, out.URL.RawQuery = scheme, nil, r.URL.RawQuery
			out.URL.Host = strings.TrimSuffix(x.target.String(), ":"+defaultPorts[scheme])
			out.Host, out.Trailer = out.URL.Host, r.Trailer
			// After a switch to h2c, requests would pass unread. An upgrade is only an offer, which Java always makes.
			if x.read() && !isWebSocket(r) {
				out.Header.Del("Upgrade")
				out.Header.Del("Connection")
			}
		},
		ModifyResponse: func(answer *http.Response) error {
			if answer.StatusCode == http.StatusSwitchingProtocols && x.read() && !isWebSocket(r) {
				return errors.New("it switched to another protocol, which was not asked for")
			}
			x.logAllowed("status", answer.StatusCode)
			w.Header()["Content-Type"] = nil // or the server would guess one
			closeIfUnread()
			streamed = answer.StatusCode != http.StatusSwitchingProtocols
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			refused := x.explain(err)
			if errors.Is(context.Cause(x.ctx), context.Canceled) {
				x.logAllowed("hung_up", true)
			} else if x.read() {
				logRefusal(x.log, refused)
			}
			closeIfUnread()
			writeRefusal(w, r, refused)
		},
	}).ServeHTTP(w, r)

	// A server that sees its request cut may still end the answer properly, which must not then look whole.
	if cause := context.Cause(x.ctx); streamed && cause != nil && !errors.Is(cause, context.Canceled) {
		panic(http.ErrAbortHandler)
	}
	finished = true
}

// refuseOverride refuses the parameter by which Rails, Laravel and others let a POST stand for any method.
func refuseOverride(name string) error {
	if name == "_method" {
		return overridden("the body's _method")
	}
	return nil
}

// explain returns the client's answer to a request that got none from its target.
func (x *exchange) explain(err error) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	if reason, ok := errors.AsType[credential.Refusal](err); ok {
		return &refusal{status: http.StatusForbidden, why: string(reason)}
	}
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge(over.Limit)
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &refusal{status: http.StatusBadGateway, why: fmt.Sprintf(
			"the certificate of %s is not trusted, so nothing was sent (%.200s). A private CA needs --ca-file",
			x.target, bad.Err)}
	}
	return unreachable(x.target, cmp.Or(context.Cause(x.ctx), err))
}

// logAllowed writes a line for a request that the gateway has to read. The paths of other requests stay private.
func (x *exchange) logAllowed(outcome ...any) {
	if x.read() {
		x.log.With("rule", x.rule).Info("egress allowed", outcome...)
	}
}

// A watchedBody knows whether it has been read to its end.
type watchedBody struct {
	io.ReadCloser
	ended atomic.Bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		b.ended.Store(true)
	}
	return n, err
}
