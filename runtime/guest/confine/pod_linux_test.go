package confine_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"berth/onboard/testbed"
	"berth/runtime"
	"berth/runtime/guest"
	"berth/runtime/link"
)

// The addresses of the two namespaces that a test makes. They are linked to each other and to nothing else.
const (
	podIPv4, neighbourIPv4 = "10.99.0.2", "10.99.0.1"
	podIPv6, neighbourIPv6 = "fd99::2", "fd99::1"
)

// A namespace is a thread in a network namespace of its own.
type namespace chan func()

func newNamespace(t testing.TB) namespace {
	n := make(namespace)
	go func() {
		goruntime.LockOSThread()
		for f := range n {
			f()
		}
	}()
	t.Cleanup(func() { close(n) })
	require.NoError(t, n.do(func() error { return unix.Unshare(unix.CLONE_NEWNET) }))
	return n
}

func (n namespace) do(f func() error) error {
	done := make(chan error)
	n <- func() { done <- f() }
	return <-done
}

func (n namespace) sh(t testing.TB, script string) {
	t.Helper()
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=" + testbed.SearchPath()}, &output, &output
	require.NoError(t, n.do(cmd.Run), "%s", &output)
}

// A pod is a namespace with eth0, as a cluster without network policies makes it.
type pod struct {
	namespace
	neighbour namespace
}

func newPod(t testing.TB) pod {
	testbed.NeedRoot(t, "to make network namespaces")
	testbed.NeedBubblewrap(t)
	testbed.NeedProgram(t, "ip")
	p := pod{newNamespace(t), newNamespace(t)}
	var neighbour int
	require.NoError(t, p.neighbour.do(func() error { neighbour = unix.Gettid(); return nil }))

	p.sh(t, fmt.Sprintf(`ip link add eth0 type veth peer name eth0 netns %d
		ip link set lo up; ip link set eth0 up
		ip address add %s/24 dev eth0; ip address add %s/64 dev eth0 nodad
		ip route add default via %s
		echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet
		echo 0 2147483647 > /proc/sys/net/ipv4/ping_group_range`,
		neighbour, podIPv4, podIPv6, neighbourIPv4))
	// The neighbour takes the pod for the way to 127.0.0.1.
	p.neighbour.sh(t, fmt.Sprintf(`ip link set eth0 up
		ip address add %s/24 dev eth0; ip address add %s/64 dev eth0 nodad
		echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet
		ip route add 127.0.0.0/8 via %s`, neighbourIPv4, neighbourIPv6, podIPv4))
	return p
}

// unreadableGuest returns Berth's program as a pod has it.
func unreadableGuest(t testing.TB) string {
	built := plainGuest(t)
	guestCopy.Do(func() {
		// A child that is forked while the file is open would keep it busy.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		dir, err := testbed.SharedDir()
		require.NoError(t, err)
		program, err := os.ReadFile(built)
		require.NoError(t, err)
		guestCopy.path = filepath.Join(dir, "berth")
		require.NoError(t, os.WriteFile(guestCopy.path, program, 0o111))
	})
	return guestCopy.path
}

// plainGuest is the binary under test, unless that has the race detector and so cannot be a guest.
func plainGuest(t testing.TB) string {
	found, err := runtime.FindGuest(testbed.Binary(t), goruntime.GOARCH)
	require.NoError(t, err)
	return found.Path
}

var guestCopy struct {
	sync.Once
	path string
}

// start runs the real guest in the pod, with this test's program at probePath.
func (p pod) start(t testing.TB, bwrapOptions ...string) *link.Client {
	self, err := os.Executable()
	require.NoError(t, err)
	args := []string{
		"--unshare-pid", "--as-pid-1", "--die-with-parent", "--cap-add", "ALL", "--proc", "/proc", "--dev", "/dev",
		"--ro-bind", "/usr", "/usr", "--ro-bind-try", "/bin", "/bin", "--ro-bind-try", "/lib", "/lib",
		"--ro-bind-try", "/lib64", "/lib64", "--dir", "/etc", "--ro-bind", "/etc/hosts", "/etc/hosts",
		"--dir", "/home", "--tmpfs", runtime.HomeDir, "--tmpfs", runtime.Workspace, "--perms", "1777", "--tmpfs", "/tmp",
		"--ro-bind", unreadableGuest(t), "/berth", "--ro-bind", self, probePath,
	}
	args = append(append(args, bwrapOptions...),
		"--remount-ro", "/", "/berth", "guest", guest.ModeOnce, strconv.Itoa(runtime.SandboxUID))
	cmd := exec.CommandContext(t.Context(), testbed.NeedProgram(t, "bwrap"), args...)
	cmd.Env, cmd.Stderr = []string{"KUBERNETES_SERVICE_HOST=" + neighbourIPv4}, os.Stderr
	// A careless launcher leaves a socket open.
	var leaked int
	require.NoError(t, p.do(func() (err error) {
		leaked, err = unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		return err
	}))
	cmd.ExtraFiles = []*os.File{9: os.NewFile(uintptr(leaked), "leaked")}
	defer cmd.ExtraFiles[9].Close()

	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.do(cmd.Start))
	t.Cleanup(func() { _ = cmd.Wait() })

	client, err := link.Open(t.Context(), struct {
		io.Reader
		io.WriteCloser
	}{out, in})
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}
