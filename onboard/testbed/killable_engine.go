package testbed

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/stretchr/testify/require"
)

// A KillableEngine is one test's own Docker, which it may kill and start again on the same data.
type KillableEngine struct {
	*Engine
	t            testing.TB
	program, dir string
	daemon       *exec.Cmd // nil while it is dead
}

// NewKillableSite returns a Site on a KillableEngine.
func NewKillableSite(t testing.TB) (*Site, *KillableEngine) {
	t.Helper()
	NeedRoot(t, "to start a private engine")
	program, busybox := NeedProgram(t, "dockerd"), NeedProgram(t, "busybox")
	dir, err := SharedDir()
	require.NoError(t, err)
	e := &KillableEngine{Engine: &Engine{Host: "unix://" + dir + "/sock"}, t: t, program: program, dir: dir}
	e.Client, err = client.NewClientWithOpts(client.WithHost(e.Host), client.WithAPIVersionNegotiation())
	require.NoError(t, err)
	t.Cleanup(e.cleanUp)
	e.Restart()
	require.NoError(t, e.importBusyBox(busybox))

	s := NewSite(t, "") // which starts no engine
	s.Runtime, s.Engine, s.Env["DOCKER_HOST"] = OnDocker, e.Engine, e.Host
	t.Cleanup(e.Restart) // the Site needs the engine to clean up
	return s, e
}

// Kill ends the daemon with no warning. Its containers run on until the next one starts.
func (e *KillableEngine) Kill() { e.end(syscall.SIGKILL) }

func (e *KillableEngine) end(signal syscall.Signal) {
	if e.daemon != nil {
		_ = e.daemon.Process.Signal(signal)
		_ = e.daemon.Wait()
		e.daemon = nil
	}
}

// Restart starts the daemon unless it runs, and waits until it answers.
func (e *KillableEngine) Restart() {
	if e.daemon != nil {
		return
	}
	// The daemon's containerd dies with it. Until someone has collected that process, a new daemon would wait for it.
	_ = os.Remove(e.dir + "/exec/containerd/containerd.pid")
	log, err := os.Create(e.dir + "/log")
	require.NoError(e.t, err)
	defer log.Close()
	daemon, err := dockerCommand(e.program, e.dir)
	require.NoError(e.t, err)
	daemon.Env, daemon.Stdout, daemon.Stderr = engineEnvironment(e.dir), log, log
	require.NoError(e.t, daemon.Start())
	e.daemon = daemon
	Eventually(e.t, "the engine answers", func() bool {
		_, err := e.Ping(context.Background())
		return err == nil
	})
}

func (e *KillableEngine) cleanUp() {
	if said, _ := os.ReadFile(e.dir + "/log"); e.t.Failed() {
		e.t.Logf("the end of the engine's log:\n%s", said[max(0, len(said)-4000):])
	}
	left, _ := e.ContainerList(context.Background(), container.ListOptions{All: true})
	for _, c := range left {
		_ = e.ContainerRemove(context.Background(), c.ID, container.RemoveOptions{Force: true})
	}
	e.end(syscall.SIGTERM)
	unmountBelow(e.dir)
}
