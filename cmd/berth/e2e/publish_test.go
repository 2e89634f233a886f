package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal/home"
	"berth/onboard"
	"berth/testdata/testbed"
)

// portTaken listens on a port below those that the kernel gives out, so that it stays free once closed.
func portTaken(t testing.TB) (string, net.Listener) {
	for {
		port := strconv.Itoa(20000 + rand.IntN(12000))
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+port); err == nil {
			t.Cleanup(func() { listener.Close() })
			return port, listener
		}
	}
}

func portFree(t testing.TB) string {
	port, listener := portTaken(t)
	require.NoError(t, listener.Close())
	return port
}

// portServe starts a web server inside, on an address or a bare port, whose one page is that address.
func portServe(s *testbed.Site, address string) {
	testbed.NeedProgram(s.T, "busybox")
	s.Sh(fmt.Sprintf("dir=$(mktemp -d); echo '%s' > $dir/index.html; busybox httpd -p '%[1]s' -h $dir", address))
}

// portPage ends its side after the request, so the answer comes over a half-closed connection.
func portPage(t testing.TB, address string) string {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		return "refused"
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	_ = conn.(*net.TCPConn).CloseWrite()
	page, _ := io.ReadAll(conn)
	return string(page)
}

func TestAPublishedPortReachesAServerInsideAndChangesLive(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		a, b := portFree(t), portFree(t)
		before := s.Onboard("--publish", a+":8001", "--publish", "127.0.0.1:"+b+":8002/tcp")
		assert.Empty(t, portPage(t, "127.0.0.1:"+a))
		portServe(s, "127.0.0.1:8001")
		portServe(s, "8002")
		assert.Contains(t, portPage(t, "127.0.0.1:"+a), "\n127.0.0.1:8001\n")
		assert.Contains(t, portPage(t, "127.0.0.1:"+b), "\n8002\n")
		assert.Equal(t, "refused", portPage(t, "127.0.0.2:"+a), "it listens on all addresses")
		assert.Contains(t, s.Run(0, "status", "demo").Stdout, "localhost:"+a+" leads to port 8001 inside")

		assert.Equal(t, before.Gateway, s.Resume(0, "--publish", a+":8002").Gateway)
		assert.Contains(t, portPage(t, "127.0.0.1:"+a), "\n8002\n")
		assert.Equal(t, "refused", portPage(t, "127.0.0.1:"+b))

		s.Resume(0, "--recreate-sandbox")
		portServe(s, "8002")
		testbed.Eventually(t, "the new gateway has the port", func() bool { return len(portPage(t, "127.0.0.1:"+a)) > len("refused") })
		assert.Empty(t, s.Resume(0, "--publish", "none").Ports)
		assert.Equal(t, "refused", portPage(t, "127.0.0.1:"+a))
	})
}

func TestAPublishedPortWorksOverIPv6AtBothEnds(t *testing.T) {
	t.Parallel()
	trial, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "[::1]:0")
	testbed.Need(t, "IPv6 on loopback", err == nil)
	require.NoError(t, trial.Close())
	s, port := testbed.NewSite(t, testbed.OnBwrap), portFree(t)
	s.Onboard("--publish", port+":8001")
	portServe(s, "[::1]:8001")
	assert.Contains(t, portPage(t, "[::1]:"+port), "\n[::1]:8001\n")
}

func TestAPortThatIsTakenIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	busy, _ := portTaken(t)
	alsoBusy, _ := portTaken(t)
	refused := s.JSON(4, s.Line("--publish", busy+":80", "--publish", alsoBusy+":81")...).Error
	assert.Equal(t, "port_in_use", refused.Code)
	assert.Empty(t, s.State())
	claimed := s.JSON(0, refused.Remedy.Command[1:]...).Ports[0]

	s.Run(0, "stop", "demo")
	before := s.State()
	refused = s.JSON(4, "onboard", "other", "--provider", "echo", "--runtime", "bwrap", "--publish", claimed.String()).Error
	assert.Contains(t, refused.Message, "already belongs to the sandbox demo")
	assert.Equal(t, before, s.State())
	assert.NotEqual(t, claimed.Host, s.JSON(0, refused.Remedy.Command[1:]...).Ports[0].Host)
}

func TestASandboxIsDegradedUntilItsPortComesFree(t *testing.T) {
	t.Parallel()
	s, port := testbed.NewSite(t, testbed.OnBwrap), portFree(t)
	s.Onboard("--publish", port+":8001")
	portServe(s, "8001")
	killProcesses(s, home.Gateway)
	squatter, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+port)
	require.NoError(t, err)
	defer squatter.Close()

	assert.Contains(t, s.Run(0, "start", "demo").Stderr, "another program uses host port "+port)
	status := s.JSON(0, "status", "demo")
	require.Equal(t, onboard.StatusDegraded, status.Status)
	assert.Equal(t, "port_in_use", status.Error.Code)
	assert.Equal(t, status.Error.Remedy, s.Resume(4).Error.Remedy)

	require.NoError(t, squatter.Close())
	testbed.Eventually(t, "it is ready", func() bool { return s.JSON(0, "status", "demo").Status == onboard.StatusReady })
	assert.Contains(t, portPage(t, "127.0.0.1:"+port), "\n8001\n")
}
