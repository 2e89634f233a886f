package bench

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"berth/onboard/testbed"
)

const rounds = 15

// peer returns a Site that runs another program in Berth's place, on the tests' engine.
func peer(s *testbed.Site, program string) *testbed.Site {
	twin := s.With("DOCKER_HOST=" + testbed.Docker(s.T).Host)
	twin.Binary = testbed.NeedProgram(s.T, program)
	return twin
}

func runPlain(docker *testbed.Site) (id string) {
	return strings.TrimSpace(docker.Run(0, "run", "-d", "--network", "none", testbed.Image, "sleep", "600").Stdout)
}

func BenchmarkFirstOnboarding(b *testing.B) {
	onBwrap, onDocker := testbed.NewSite(b, testbed.OnBwrap), testbed.NewSite(b, testbed.OnDocker)
	docker, devcontainer := peer(onDocker, "docker"), peer(onDocker, "devcontainer")
	// The same image and no network, and none of the optional work that would slow it.
	onDocker.Write("project/.devcontainer.json", `{"image": "`+testbed.Image+`", "runArgs": ["--network=none"], "userEnvProbe": "none", "remoteUser": "0"}`)
	onboarding := func(s *testbed.Site) turn {
		return func() time.Duration {
			defer s.Run(0, "destroy", "demo", "--yes")
			return timed(func() { s.Run(0, s.Line()...) })
		}
	}
	starting := func(start func() (id string)) turn {
		return func() time.Duration {
			var id string
			took := timed(func() { id = start() })
			docker.Run(0, "rm", "-f", id)
			return took
		}
	}
	took := turnAbout(rounds, onboarding(onBwrap), onboarding(onDocker),
		starting(func() string { return runPlain(docker) }),
		starting(func() string {
			var up struct{ ContainerID string }
			require.NoError(b, json.Unmarshal([]byte(devcontainer.Run(0, "up", "--workspace-folder", "project").Stdout), &up))
			return up.ContainerID
		}))
	noteRatio("First onboarding, bwrap", took[0], "docker run", took[2], atMost(0.25))
	noteRatio("First onboarding, docker", took[1], "docker run", took[2], atMost(1.15))
	noteRatio("First onboarding, docker", took[1], "devcontainer up", took[3], atMost(0.35))
}

func BenchmarkOnARunningSandbox(b *testing.B) {
	onBoth(b, func(_ *testing.B, s *testbed.Site) {
		s.Onboard()
		docker := peer(s, "docker")
		plain := runPlain(docker)
		defer docker.Run(0, "rm", "-f", plain)
		took := turnAbout(3*rounds,
			whole(func() { docker.Run(0, "exec", plain, "true") }),
			whole(func() { s.Run(0, "onboard", "demo", "--resume") }),
			whole(func() { s.Run(0, "exec", "demo", "--", "true") }),
			whole(func() { s.Run(0, "doctor", "demo") }))
		noteRatio("Resume with nothing to do, "+s.Runtime, took[1], "docker exec", took[0], atMost(0.15))
		noteRatio("exec -- true, "+s.Runtime, took[2], "docker exec", took[0], atMost(0.15))
		noteRatio("doctor, "+s.Runtime, took[3], "docker exec", took[0], noGoal)
	})
}

func BenchmarkThrowaway(b *testing.B) {
	s := testbed.NewSite(b, testbed.OnBwrap)
	testbed.NeedProgram(b, "socat")
	testbed.NeedProgram(b, "rg")
	srt := peer(s, "srt")
	took := turnAbout(rounds, whole(func() { s.Run(0, "run", "--", "true") }), whole(func() { srt.Run(0, "true") }))
	noteRatio("run -- true, bwrap", took[0], "srt", took[1], noGoal)
}
