package gateway

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"berth/journal/home"
	"berth/registry"
)

func through(proxy, login string) registry.Network {
	id := home.SecretID(strings.Replace(proxy, "://", "://"+login+"@", 1))
	return registry.Network{HTTPProxy: id, HTTPSProxy: id, NoProxy: ".corp.test"}
}

func certificateOf(server *httptest.Server) home.SecretID {
	return home.SecretID(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// companyProxy dials nothing. It says what it was asked for, and its tunnels echo.
func companyProxy(w http.ResponseWriter, r *http.Request) {
	switch login := r.Header.Get("Proxy-Authorization"); {
	case login != "Basic bWU6cEBzcw==":
		http.Error(w, login, http.StatusProxyAuthRequired)
	case r.Method != http.MethodConnect:
		fmt.Fprint(w, r.RequestURI)
	default:
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s\n", r.RequestURI)
		_, _ = io.Copy(conn, struct{ io.Reader }{conn})
	}
}

func TestAnUpstreamProxyIsGivenTheNameThatThisMachineCannotResolve(t *testing.T) {
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		server := start(http.HandlerFunc(companyProxy))
		t.Cleanup(server.Close)
		good, bad := through(server.URL, "me:p%40ss"), through(server.URL, "me:wrong")
		if server.TLS != nil {
			good.CA, bad.CA = certificateOf(server), certificateOf(server)
		}
		own := "local.test:" + serveTCP(t, echoBack)
		x := newExit(t, good, "*.test", "a.test", own)
		c := x.connectTo("a.test:443")
		fmt.Fprint(c, "echoed")
		_ = c.CloseWrite()
		assert.Equal(t, "a.test:443\nechoed", c.toEnd())
		assert.Contains(t, <-x.lines, "rule=a.test proxy="+server.Listener.Addr().String())
		assert.Equal(t, "http://a.test/path", x.get("http://a.test/path").body)
		assert.Equal(t, http.StatusForbidden, x.connectTo("local.test:443").status, "what can be resolved is checked")
		assert.Contains(t, x.connectTo("a.corp.test:443").body, "no such host", "NO_PROXY skips it")
		assert.True(t, x.connectTo(own).echoes(), "loopback skips it")

		x = newExit(t, bad, "a.test")
		for want, c := range map[string]call{"it answered 407": x.connectTo("a.test:443"), "refuses the recorded credentials": x.get("http://a.test/")} {
			assert.Equal(t, http.StatusBadGateway, c.status)
			assert.Contains(t, c.body, want)
			assert.NotRegexp(t, "wrong|Basic", c.body+<-x.lines)
		}
	}
}

func TestASOCKSProxyIsGivenTheLoginAndTheName(t *testing.T) {
	port := serveTCP(t, func(conn *net.TCPConn) {
		take := func(n byte) []byte {
			data := make([]byte, n)
			_, _ = io.ReadFull(conn, data)
			return data
		}
		take(take(2)[1])
		fmt.Fprint(conn, "\x05\x02")
		user, password := take(take(2)[1]), take(take(1)[0])
		fmt.Fprint(conn, "\x01\x00")
		host, port := take(take(5)[4]), take(2)
		fmt.Fprintf(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00%s %s %s %v", user, password, host, port)
	})
	x := newExit(t, through("socks5://127.0.0.1:"+port, "me:p%40ss"), "a.test")
	assert.Equal(t, "me p@ss a.test [1 187]", x.connectTo("a.test:443").toEnd())
}

func TestAnHTTPSURLSentInThePlainIsFetchedWithTheRecordedCA(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "secure") }))
	t.Cleanup(server.Close)
	rule := server.Listener.Addr().String()
	assert.Equal(t, "secure", newExit(t, registry.Network{CA: certificateOf(server)}, rule).get(server.URL).body)
	assert.Contains(t, newExit(t, registry.Network{}, rule).get(server.URL).body, "certificate")
}
