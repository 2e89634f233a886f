package bench

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/require"

	"berth/onboard/testbed"
)

// BenchmarkFloor times the parts of an onboarding that are not Berth's own work.
func BenchmarkFloor(b *testing.B) {
	s := testbed.NewSite(b, testbed.OnDocker)
	docker, bwrap, empty := peer(s, "docker"), peer(s, "bwrap"), s.With()
	empty.Binary = filepath.Join(s.Dir, "empty")
	output, err := exec.CommandContext(b.Context(), "go", "build", "-o", empty.Binary,
		s.Write("empty.go", "package main\n\nfunc main() {}\n")).CombinedOutput()
	require.NoError(b, err, string(output))

	parts := []struct {
		name string
		take turn
	}{
		{"An empty Go program", whole(func() { empty.Run(0) })},
		{"Berth, returning from main at once", whole(func() { s.Run(1, "guest") })},
		{"Bare bwrap", whole(func() {
			bwrap.Run(0, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true")
		})},
		{"The engine's /info", whole(func() {
			_, err := s.Engine.Info(b.Context())
			require.NoError(b, err)
		})},
		{"The engine's create and start", func() time.Duration {
			var id string
			took := timed(func() { id = startBare(s) })
			docker.Run(0, "rm", "-f", id)
			return took
		}},
	}
	var turns []turn
	for _, part := range parts {
		turns = append(turns, part.take)
	}
	for i, took := range turnAbout(2*rounds, turns...) {
		note("Floor", parts[i].name, millis(took), "ms", noGoal)
	}
}

// startBare makes only the two calls that every container needs.
func startBare(s *testbed.Site) (id string) {
	config := &container.Config{Image: testbed.Image, Cmd: []string{"sleep", "600"}, NetworkDisabled: true}
	made, err := s.Engine.ContainerCreate(s.T.Context(), config, &container.HostConfig{NetworkMode: "none"}, nil, nil, "")
	require.NoError(s.T, err)
	require.NoError(s.T, s.Engine.ContainerStart(s.T.Context(), made.ID, container.StartOptions{}))
	return made.ID
}
