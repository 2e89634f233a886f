package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/stretchr/testify/require"
)

// A RemoteHost is another machine with a Docker engine. Its root is in memory and has
// only the system's programs, so it and the client see none of each other's files.
type RemoteHost struct {
	*Engine
	Root string // the path at which the test can read its files
	pid  int
}

// The users of a RemoteHost. Only the first may use its engine.
const (
	RemoteUser     = "far"
	RemoteOutsider = "outsider"
)

// remoteBootScript is the first process of the host, and is given an empty folder. Its dockerd is the
// system's, whichever is first on the test's PATH.
const remoteBootScript = `mount -t tmpfs -o mode=755 far "$1"; cd "$1"
mkdir -p old proc etc run/sshd home var/lib; mkdir -m 1777 tmp
for dir in usr bin sbin lib lib64 dev sys; do
	if [ -L /$dir ]; then cp -P /$dir .; elif [ -d /$dir ]; then mkdir $dir; mount --rbind /$dir $dir; fi
done
mount -o remount,bind,ro usr; mount -t proc proc proc; ln -s ../run var/run
printf '%s\n' 'root:*:0:0::/:/bin/sh' 'sshd:*:100:100::/:/bin/false' \
	'far:*:2000:2000::/home:/bin/sh' 'outsider:*:2001:2001::/home:/bin/sh' >etc/passwd
printf '%s\n' 'root:x:0:' 'docker:x:999:far' >etc/group
pivot_root . old; cd /; umount -l old; rmdir old
dockerd --iptables=false --bridge=none --shutdown-timeout=1 --containerd-namespace "${1##*/}" &
wait`

var remoteHost struct {
	sync.Once
	host *RemoteHost
	err  error
}

// Remote returns this test process's RemoteHost.
func Remote(t testing.TB) *RemoteHost {
	t.Helper()
	NeedRoot(t, "to start a private engine")
	NeedProgram(t, "dockerd")
	busybox := NeedProgram(t, "busybox")
	remoteHost.Do(func() {
		if remoteHost.host, remoteHost.err = bootRemoteHost(); remoteHost.err == nil {
			remoteHost.err = remoteHost.host.importBusyBox(busybox)
		}
	})
	require.NoError(t, remoteHost.err)
	return remoteHost.host
}

func bootRemoteHost() (*RemoteHost, error) {
	dir, err := SharedDir()
	if err != nil {
		return nil, err
	}
	root := filepath.Join(dir, filepath.Base(dir))
	log, err := os.Create(dir + "/log")
	if err = errors.Join(err, os.Mkdir(root, 0o755)); err != nil {
		return nil, err
	}
	defer log.Close()
	//nolint:noctx // it serves every test
	cmd := exec.Command("unshare", "--mount", "--pid", "--kill-child", "sh", "-euc", remoteBootScript, "sh", root)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=" + Path}, log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	h := &RemoteHost{}
	AtExit(func() {
		h.removeContainers() // or their cgroups would stay
		_ = cmd.Process.Signal(syscall.SIGKILL)
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(time.Minute); !h.answers(cmd.Process.Pid); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			said, _ := os.ReadFile(log.Name())
			return nil, fmt.Errorf("the remote host did not start:\n%s", said)
		}
	}
	return h, nil
}

// answers looks for the engine's socket only once the first process has a root of its own.
func (h *RemoteHost) answers(unshare int) bool {
	child, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", unshare))
	h.pid, _ = strconv.Atoi(strings.TrimSpace(string(child)))
	h.Root = fmt.Sprintf("/proc/%d/root", h.pid)
	here, _ := os.Stat("/")
	if there, err := os.Stat(h.Root); err != nil || os.SameFile(here, there) {
		return false
	}
	engine := &Engine{Host: "unix://" + h.Root + "/run/docker.sock"}
	engine.Client, _ = client.NewClientWithOpts(client.WithHost(engine.Host), client.WithAPIVersionNegotiation())
	if _, err := engine.Ping(context.Background()); err != nil {
		return false
	}
	h.Engine = engine
	return true
}

func (h *RemoteHost) removeContainers() {
	if h.Engine == nil {
		return
	}
	left, _ := h.ContainerList(context.Background(), container.ListOptions{All: true})
	for _, c := range left {
		_ = h.ContainerRemove(context.Background(), c.ID, container.RemoveOptions{Force: true})
	}
}

// command returns a program to run on the remote host.
func (h *RemoteHost) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter",
		append([]string{"--target", strconv.Itoa(h.pid), "--mount", "--pid", "--"}, args...)...)
	cmd.Env = []string{"PATH=" + Path}
	return cmd
}
