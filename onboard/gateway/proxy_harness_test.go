package gateway

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"berth/journal/home"
	"berth/onboard/outbound"
	"berth/onboard/policy"
	"berth/registry"
)

// An exit is the proxy port, with a DNS of its own: a name that begins with "local" is this machine, and no other exists.
type exit struct {
	*egress
	t        *testing.T
	address  string
	lines    lines
	resolved chan string
}

func newExit(t *testing.T, network registry.Network, allow ...string) exit {
	x := exit{t: t, lines: make(lines, 2000), resolved: make(chan string, 100)}
	x.egress = newEgress("demo", t.TempDir(), slog.New(slog.NewTextHandler(x.lines, nil)))
	t.Cleanup(x.denials.flush)
	dialer, err := outbound.NewDialer(network, func(id home.SecretID) (home.Secret, error) { return home.NewSecret(string(id)), nil })
	require.NoError(t, err)
	dialer.LookUp = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if x.resolved <- host; strings.HasPrefix(host, "local") {
			return []netip.Addr{netip.IPv6Loopback(), netip.MustParseAddr("::ffff:127.0.0.1")}, nil
		}
		return nil, &net.DNSError{Err: "no such host", Name: host, Server: "the-hosts-own"}
	}
	x.configure(allow, dialer)
	server := httptest.NewUnstartedServer(nil)
	server.Config = newServer(proxyHandler{nil, x.egress}, x.log)
	server.Start()
	t.Cleanup(server.Close)
	x.address = server.Listener.Addr().String()
	return x
}

// within changes the limits, under the lock that each request takes.
func (x exit) within(change func(*egressLimits)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change(&x.limits)
}

func (x exit) remove(rule string) {
	require.NoError(x.t, x.grants.Remove(x.t.Context(), []policy.Rule{policy.Rule(rule)}, x.settings))
	x.sync()
}

// A call is a connection to the proxy, after the head of its answer.
type call struct {
	*net.TCPConn
	rest   *bufio.Reader
	status int
	reason string
	header http.Header
	body   string // of all but a tunnel
}

// send writes a request whose line ends are given as "\n".
func (x exit) send(format string, args ...any) call {
	x.t.Helper()
	conn, err := new(net.Dialer).DialContext(x.t.Context(), "tcp", x.address)
	require.NoError(x.t, err)
	x.t.Cleanup(func() { conn.Close() })
	text := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\r\n")
	go func() { _, _ = io.WriteString(conn, text) }()
	c := call{TCPConn: conn.(*net.TCPConn), rest: bufio.NewReader(conn)}
	response, err := http.ReadResponse(c.rest, nil) //nolint:bodyclose // it goes with the connection
	require.NoError(x.t, err)
	c.status, c.reason, c.header = response.StatusCode, response.Status, response.Header
	if c.status != http.StatusOK || !strings.HasPrefix(text, "CONNECT") {
		body, _ := io.ReadAll(response.Body)
		c.body = string(body)
	}
	return c
}

func (x exit) connectTo(target string) call {
	return x.send("CONNECT %s HTTP/1.1\nHost: other\n\n", target)
}

func (x exit) get(url string) call { return x.send("GET %s HTTP/1.1\nHost: other\n\n", url) }

func (c call) echoes() bool {
	fmt.Fprintln(c, "ping")
	line, _ := c.rest.ReadString('\n')
	return line == "ping\n"
}

func (c call) toEnd() string {
	all, _ := io.ReadAll(c.rest)
	return string(all)
}

// serveTCP returns the port of a server on loopback.
func serveTCP(t *testing.T, serve func(*net.TCPConn)) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func echoBack(conn *net.TCPConn) { _, _ = io.Copy(conn, struct{ io.Reader }{conn}) }

// serveHTTP returns the name and port of a server on loopback.
func serveHTTP(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "http://127.0.0.1", "local.test", 1)
}
