package confine_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"berth/onboard/testbed"
	"berth/runtime"
	"berth/runtime/guest/seccomp"
	"berth/runtime/link"
)

func run(t *testing.T, guest *link.Client, argv ...string) string {
	t.Helper()
	status, output, err := guest.Output(t.Context(), argv...)
	require.NoError(t, err)
	require.Zero(t, status, output)
	return output
}

// unprivileged runs the test's program as the sandbox's user, with no guest.
func unprivileged(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: runtime.SandboxUID}}
	return cmd
}

func listen(t *testing.T, address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(t.Context(), "tcp4", address)
}

// capture returns a function that waits for the next packet to reach the neighbour, and returns its protocol and
// bytes. It leaves out what kernels say by themselves: ARP, and IPv6's discovery of neighbours.
func (p pod) capture(t *testing.T) func() (protocol byte, packet []byte) {
	var fd int
	require.NoError(t, p.neighbour.do(func() (err error) {
		everything := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(everything))
		return err
	}))
	require.NoError(t, unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1))
	packets := os.NewFile(uintptr(fd), "packets")
	t.Cleanup(func() { packets.Close() })
	return func() (byte, []byte) {
		require.NoError(t, packets.SetReadDeadline(time.Now().Add(30*time.Second)))
		for packet := make([]byte, 2048); ; {
			n, err := packets.Read(packet)
			require.NoError(t, err)
			switch version := packet[0] >> 4; {
			case version == 4:
				return packet[9], packet[:n]
			case version == 6 && packet[6] != unix.IPPROTO_ICMPV6 && packet[6] != unix.IPPROTO_HOPOPTS:
				return packet[6], packet[:n]
			}
		}
	}
}

// requireSilence sends a marker from the pod, and checks that no packet came before it.
func (p pod) requireSilence(t *testing.T, next func() (byte, []byte)) {
	t.Helper()
	require.NoError(t, p.do(func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "udp", neighbourIPv4+":9")
		if err == nil {
			defer conn.Close()
			_, err = conn.Write([]byte("marker"))
		}
		return err
	}))
	protocol, packet := next()
	require.Contains(t, string(packet), "marker", "a packet of protocol %d got out", protocol)
}

func TestNoPacketOfAWorkloadLeavesThePod(t *testing.T) {
	for name := range waysOut {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPod(t)
			next := p.capture(t)
			run(t, p.start(t), "sh", "-c", `"$@"; exit`, "-", probePath, "probe", name)
			p.requireSilence(t, next)

			// The same probe gets out when the same user runs it without the guest.
			require.NoError(t, p.do(unprivileged(t, "probe", name).Run))
			next()
		})
	}
}

func TestAWorkloadGetsNoOtherKindOfSocket(t *testing.T) {
	t.Parallel()
	guest := newPod(t).start(t)
	for name, want := range map[string]error{
		"raw": unix.EPROTONOSUPPORT, "multipath": unix.EPROTONOSUPPORT, "packet": unix.EAFNOSUPPORT,
		"io_uring": unix.ENOSYS, "a listener of its own": unix.EBUSY, "too many": unix.EMFILE,
	} {
		assert.Contains(t, run(t, guest, probePath, "probe", name), want.Error(), name)
	}
	assert.Equal(t, "0\n1\n2", run(t, guest, "sh", "-c", "ls /proc/$$/fd; true"), "it inherits none")
	assert.NotContains(t, run(t, guest, "env"), "KUBERNETES")
}

func TestLoopbackWorks(t *testing.T) {
	t.Parallel()
	node, _ := testbed.NewestNode(t)
	testbed.NeedProgram(t, "python3")
	prefix := filepath.Dir(filepath.Dir(node))
	guest := newPod(t).start(t, "--ro-bind", prefix, "/node")

	assert.Equal(t, "<nil>", run(t, guest, probePath, "probe", "Go on loopback"))
	assert.Equal(t, "<nil>", run(t, guest, probePath, "probe", "flags"))
	assert.Equal(t, "hello", run(t, guest, "/node/bin/node", "-e", `
		const server = require("http").createServer((_, response) => response.end("hello")).listen(0, async () => {
			console.log(await (await fetch("http://localhost:" + server.address().port)).text());
			process.exit(os.networkInterfaces().lo ? 0 : 1);
		})`))
	assert.Equal(t, "200", run(t, guest, "python3", "-c", `
import http.server, threading, urllib.request
http.server.SimpleHTTPRequestHandler.log_message = lambda *_: None
server = http.server.HTTPServer(("", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen(f"http://localhost:{server.server_port}").status)`))
	assert.Contains(t, run(t, guest, "bash", "-c", `exec 3<>/dev/tcp/127.0.0.1/4717; echo >&3; head -1 <&3`), "503",
		"the guest's port answers")
}

func TestNothingInThePodCanBeReached(t *testing.T) {
	t.Parallel()
	testbed.NeedProgram(t, "python3")
	p := newPod(t)
	guest := p.start(t)
	dial := func(protocol, address string) error {
		return p.neighbour.do(func() error {
			conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(t.Context(), protocol, address)
			if err == nil {
				defer conn.Close()
				_, err = conn.Write([]byte("x"))
			}
			return err
		})
	}
	run(t, guest, "python3", "-c", fmt.Sprintf(`
import os, socket
tcp = socket.create_server(("", %d))
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("", %[1]d))
if os.fork() == 0:
    os.setsid()
    os.closerange(0, 3)
    tcp.accept()
    with open("/tmp/partial", "w") as outcome:
        try:
            outcome.write(str(udp.recv(1, socket.MSG_DONTWAIT)))
        except BlockingIOError:
            outcome.write("nothing")
    os.rename("/tmp/partial", "/tmp/received")`, probePort))

	// A listener that is not confined shows that both routes lead into the pod.
	var open net.Listener
	require.NoError(t, p.do(func() (err error) { open, err = listen(t, ":9001"); return err }))
	defer open.Close()
	for _, ip := range []string{podIPv4, "127.0.0.1"} {
		require.NoError(t, dial("tcp", ip+":9001"))
		require.NoError(t, dial("udp", fmt.Sprint(ip, ":", probePort)))
		require.ErrorIs(t, dial("tcp", fmt.Sprint(ip, ":", probePort)), unix.ECONNREFUSED)
	}
	require.ErrorIs(t, dial("tcp", link.InferenceAddr), unix.ECONNREFUSED)
	require.ErrorIs(t, dial("tcp", link.ProxyAddr), unix.ECONNREFUSED)

	conn, err := guest.DialContext(t.Context(), "tcp", fmt.Sprint("localhost:", probePort))
	require.NoError(t, err, "--publish reaches the workload")
	conn.Close()
	assert.Equal(t, "nothing", run(t, guest, "sh", "-c", "until cat /tmp/received 2>/dev/null; do sleep 0.01; done"))
}

func TestTheGuestItselfConnectsOnlyToLoopback(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	next := p.capture(t)
	resolver := filepath.Join(t.TempDir(), "resolv.conf")
	require.NoError(t, os.WriteFile(resolver, []byte("nameserver "+neighbourIPv4+"\n"), 0o644))
	guest := p.start(t, "--ro-bind", resolver, "/etc/resolv.conf")
	for _, host := range []string{neighbourIPv4, neighbourIPv6, "neighbour.test"} {
		_, err := guest.DialContext(t.Context(), "tcp", net.JoinHostPort(host, "9000"))
		require.ErrorContains(t, err, "unreachable")
	}
	p.requireSilence(t, next)
}

func TestEvidenceOfAPod(t *testing.T) {
	t.Parallel()
	check := func(guest *link.Client) error {
		evidence, err := guest.Evidence(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"lo", "eth0"}, evidence.Interfaces)
		return evidence.Check()
	}
	require.NoError(t, check(newPod(t).start(t)))

	const folder = "/var/run/secrets/kubernetes.io/serviceaccount"
	withToken := newPod(t).start(t, "--perms", "755", "--dir", folder, "--ro-bind", "/dev/null", folder+"/token")
	require.ErrorContains(t, check(withToken), "the token of a service account")

	readable := newPod(t).start(t, "--ro-bind", plainGuest(t), "/berth")
	require.ErrorContains(t, check(readable), "a workload can read Berth's program")

	meshed := newPod(t)
	var proxy net.Listener
	require.NoError(t, meshed.do(func() (err error) { proxy, err = listen(t, ":15001"); return err }))
	defer proxy.Close()
	require.ErrorContains(t, check(meshed.start(t)), "another program listens on port 15001")

	// This kernel now lacks a part, as gVisor and Linux before 5.14 do.
	old := newPod(t)
	require.NoError(t, old.do(func() error {
		listener, err := seccomp.InstallOnThread(seccomp.If(bpf.JumpEqual, unix.SYS_IOCTL, seccomp.Argument(1),
			seccomp.If(bpf.JumpEqual, unix.SECCOMP_IOCTL_NOTIF_ADDFD, seccomp.Fail(unix.EINVAL)), seccomp.Allow()))
		return errors.Join(err, unix.Close(listener))
	}))
	guest := old.start(t)
	require.ErrorIs(t, check(guest), runtime.NotIsolated)
	require.ErrorContains(t, check(guest), "the kernel cannot hand over a socket")
	status, output, err := guest.Output(t.Context(), "echo", "ran")
	require.NoError(t, err)
	assert.NotZero(t, status)
	assert.Contains(t, output, "network is not confined")
}

// BenchmarkConfinement has a program without privileges time itself, in a pod.
func BenchmarkConfinement(b *testing.B) {
	for _, name := range []string{"FreeSocket", "ConfinedSocket", "Proof"} {
		b.Run(name, func(b *testing.B) {
			timer := unprivileged(b, "time", name, strconv.Itoa(b.N))
			var output []byte
			require.NoError(b, newPod(b).do(func() (err error) { output, err = timer.CombinedOutput(); return err }))
			took, err := time.ParseDuration(string(output))
			require.NoError(b, err)
			b.ReportMetric(float64(took)/float64(b.N), "ns/op")
		})
	}
}
