package gateway

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/policy"
	"berth/registry"
)

func TestADenialNamesItsCommandAndResolvesNothing(t *testing.T) {
	x := newExit(t, registry.Network{}, "npm")
	for request, rule := range map[string]string{
		"CONNECT Outside.Test.:443": "outside.test", "GET http://outside.test/hush?hush": "outside.test", "CONNECT outside.test:22": "outside.test:22",
		"CONNECT [::1]:443": "'[::1]:443'", "CONNECT github:443": "github:443",
	} {
		c, command := x.send("%s HTTP/1.1\nHost: registry.npmjs.org\n\n", request), "berth policy allow demo "+rule
		assert.Equal(t, http.StatusForbidden, c.status)
		assert.Equal(t, command, c.header.Get("Berth-Allow"))
		assert.Contains(t, c.reason, command+")")
		assert.Contains(t, c.body, command+"\n")
		line := <-x.lines
		assert.Contains(t, line, `msg="egress denied" host=`)
		assert.NotContains(t, line, "hush")
	}
	assert.Empty(t, x.lines)
	assert.Contains(t, x.send("PUT http://outside.test/ HTTP/1.1\nHost: a\nContent-Length: 1\n\nx").body, "berth policy allow demo outside.test\n")
	assert.Empty(t, x.resolved)
}

func TestARequestWithNoClearTargetIsRefused(t *testing.T) {
	x := newExit(t, registry.Network{}, "*")
	for _, request := range []string{"GET /", "GET ftp://local.test/", "CONNECT local.test", "CONNECT 2130706433:80", "GET http://0177.0.0.1/", "CONNECT local.test:0"} {
		assert.Equal(t, http.StatusBadRequest, x.send("%s HTTP/1.1\nHost: local.test\n\n", request).status, request)
	}
	assert.Empty(t, x.resolved)
}

func TestOnlyTheExactRuleReachesThisMachine(t *testing.T) {
	port := serveTCP(t, echoBack)
	x := newExit(t, registry.Network{}, "*:"+port, "*.wild.test:"+port, "local.test:"+port)
	for _, host := range []string{"local.wild.test", "localhost", "127.0.0.1", "[::ffff:127.0.0.1]"} {
		c := x.connectTo(host + ":" + port)
		assert.Equal(t, http.StatusForbidden, c.status, host)
		assert.Contains(t, c.body, "not public")
		assert.Contains(t, c.header.Get("Berth-Allow"), host+":"+port)
		<-x.lines
	}
	assert.True(t, x.connectTo("local.test:"+port).echoes())
	assert.Contains(t, <-x.lines, fmt.Sprintf(`msg="egress allowed" host=local.test port=%s rule=local.test:%[1]s address=127.0.0.1:%[1]s`, port))
	assert.Len(t, x.resolved, 2, "each name is resolved once")

	c := x.connectTo("gone.wild.test:" + port)
	assert.Equal(t, http.StatusBadGateway, c.status)
	assert.Contains(t, c.body, "lookup gone.wild.test: no such host")
}

func TestATunnelPassesOnEarlyBytesAndEachHalfClose(t *testing.T) {
	heard := make(chan string, 1)
	lastWord := "local.test:" + serveTCP(t, func(conn *net.TCPConn) {
		all, _ := io.ReadAll(conn)
		fmt.Fprintf(conn, "got %s", all)
	})
	firstWord := "local.test:" + serveTCP(t, func(conn *net.TCPConn) {
		fmt.Fprint(conn, "bye")
		_ = conn.CloseWrite()
		all, _ := io.ReadAll(conn)
		heard <- string(all)
	})
	x := newExit(t, registry.Network{}, lastWord, firstWord)
	c := x.send("CONNECT %s HTTP/1.1\nHost: a\n\nearly ", lastWord)
	fmt.Fprint(c, "late")
	require.NoError(t, c.CloseWrite())
	assert.Equal(t, "got early late", c.toEnd())

	c = x.connectTo(firstWord)
	assert.Equal(t, "bye", c.toEnd())
	fmt.Fprint(c, "still here")
	c.Close()
	assert.Equal(t, "still here", <-heard)
}

func TestAPlainRequestGoesToItsURLAndNoFurther(t *testing.T) {
	site := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header()["Content-Type"], w.Header()["Location"], w.Header()["Keep-Alive"] = nil, []string{"/next"}, []string{"1"}
		w.WriteHeader(http.StatusFound)
		fmt.Fprint(w, r.Host, " ", r.RequestURI, " ", r.Header, " ", string(body))
	})
	x := newExit(t, registry.Network{}, site)
	c := x.send("POST http://%s/a%%2Fb?c;d HTTP/1.1\nHost: other.test\nConnection: X-Hop\nX-Hop: 1\nProxy-Authorization: a\nProxy-Connection: b\nX-Kept: 1\nContent-Length: 2\n\nhi", strings.ToUpper(site))
	assert.Equal(t, http.StatusFound, c.status)
	assert.Equal(t, site+" /a%2Fb?c;d map[Connection:[close] Content-Length:[2] X-Kept:[1]] hi", c.body)
	assert.Empty(t, c.header.Get("Keep-Alive")+c.header.Get("Content-Type"))
	assert.Len(t, x.lines, 1)
}

func TestRemovingARuleEndsOnlyWhatItAllowed(t *testing.T) {
	port := serveTCP(t, echoBack)
	socket := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", r.Header.Get("Upgrade"))
		echoBack(conn.(*net.TCPConn))
	})
	x := newExit(t, registry.Network{}, "local.test:"+port, "localhost:"+port, "*:"+port, socket)
	ended, kept := x.connectTo("local.test:"+port), x.connectTo("localhost:"+port)
	upgraded := x.send("GET http://%s/ HTTP/1.1\nHost: a\nConnection: Upgrade\nUpgrade: websocket\n\n", socket)
	x.remove("local.test:" + port)
	assert.Empty(t, ended.toEnd(), "the wildcard does not cover its address")
	assert.True(t, upgraded.echoes())
	x.remove(socket)
	assert.Empty(t, upgraded.toEnd())
	assert.True(t, kept.echoes())
}

func TestTheGrantsCountUntoldAndDamagedOnesAllowNothing(t *testing.T) {
	port := serveTCP(t, echoBack)
	x := newExit(t, registry.Network{}, "localhost:"+port)
	require.NoError(t, x.grants.Allow(t.Context(), []policy.Rule{policy.Rule("local.test:" + port)}))
	open := x.connectTo("local.test:" + port)
	require.True(t, open.echoes())
	require.NoError(t, os.WriteFile(x.grants.Path(), []byte("junk\n"), 0o600))
	assert.Equal(t, "berth doctor demo --fix", x.connectTo("localhost:"+port).header.Get("Berth-Allow"))
	assert.Empty(t, open.toEnd())
}

func TestConnectionsBodiesAndHeadersHaveLimits(t *testing.T) {
	echo := "local.test:" + serveTCP(t, echoBack)
	site := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/wide" {
			w.Header().Set("Wide", strings.Repeat("x", 2*maxHeaderBytes))
		}
	})
	x := newExit(t, registry.Network{}, echo, site)
	x.within(func(l *egressLimits) { l.body = 4 })
	const post = "POST http://%s/ HTTP/1.1\nHost: a\n%s"
	assert.Equal(t, http.StatusOK, x.send(post, site, "Content-Length: 4\n\n1234").status)
	assert.Equal(t, http.StatusRequestEntityTooLarge, x.send(post, site, "Content-Length: 5\n\n12345").status)
	assert.Equal(t, http.StatusRequestEntityTooLarge, x.send(post, site, "Transfer-Encoding: chunked\n\n5\n12345\n0\n\n").status)
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, x.send(post, site, "Wide: "+strings.Repeat("x", 2*maxHeaderBytes)+"\n\n").status)
	assert.Equal(t, http.StatusBadGateway, x.get("http://"+site+"/wide").status)

	x = newExit(t, registry.Network{}, echo)
	x.within(func(l *egressLimits) { l.connections = 1 })
	first := x.connectTo(echo)
	assert.Contains(t, x.connectTo(echo).reason, "503 Service Unavailable (berth: this sandbox is at its limit of 1 connections")
	first.Close()
	require.Eventually(t, func() bool { return x.connectTo(echo).status == http.StatusOK }, patience, 50*time.Millisecond)
}

func TestAnIdleConnectionIsEnded(t *testing.T) {
	silent := "local.test:" + serveTCP(t, func(*net.TCPConn) { <-t.Context().Done() })
	x := newExit(t, registry.Network{}, silent)
	x.within(func(l *egressLimits) { l.idle = 20 * time.Millisecond })
	assert.Contains(t, x.get("http://"+silent).body, "idle for too long")
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", x.address)
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: a\r\n\r\n", silent)
	_, err = io.ReadAll(conn)
	require.NoError(t, err)
}

func TestHammeringCausesNoWriteWithinAPause(t *testing.T) {
	x := newExit(t, registry.Network{})
	x.denials.mu.Lock()
	x.denials.pause, x.denials.written = time.Hour, time.Now()
	x.denials.mu.Unlock()
	for i := range policy.MaxDenials + 10 {
		x.connectTo(fmt.Sprintf("h%d.test:443", i)).Close()
		x.connectTo("often.test:443").Close()
	}
	require.NoFileExists(t, x.denials.store.Path())
	x.sync()
	tally, err := x.denials.store.Read()
	require.NoError(t, err)
	require.Len(t, tally, policy.MaxDenials)
	assert.Equal(t, []any{"often.test", policy.MaxDenials + 10}, []any{tally[0].Host, tally[0].Count})
}
