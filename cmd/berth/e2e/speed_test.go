package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"berth/testdata/testbed"
)

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func medianMillis(times []time.Duration) float64 {
	return float64(slices.Sorted(slices.Values(times))[len(times)/2].Microseconds()) / 1000
}

// BenchmarkFirstOnboarding takes turns with `docker run`, so that both meet the same load.
func BenchmarkFirstOnboarding(b *testing.B) {
	program, engine := testbed.NeedProgram(b, "docker"), testbed.Docker(b)
	for _, on := range []string{testbed.OnBwrap, testbed.OnDocker} {
		b.Run(on, func(b *testing.B) {
			s := testbed.NewSite(b, on)
			docker := func(args ...string) string {
				cmd := exec.CommandContext(b.Context(), program, append([]string{"-H", engine.Host}, args...)...)
				cmd.Env = []string{"HOME=" + s.Dir}
				output, err := cmd.Output()
				require.NoError(b, err)
				return strings.TrimSpace(string(output))
			}
			s.Onboard() // which fills the engine's cache
			var ours, theirs []time.Duration
			for b.Loop() {
				s.Run(0, "destroy", "demo", "--yes")
				var made string
				ours = append(ours, timed(func() { s.Onboard() }))
				theirs = append(theirs, timed(func() { made = docker("run", "-d", "--network", "none", testbed.Image, "sleep", "600") }))
				docker("rm", "-f", made)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMillis(ours), "berth-ms")
			b.ReportMetric(medianMillis(theirs), "docker-run-ms")
			b.ReportMetric(medianMillis(ours)/medianMillis(theirs), "ratio")
		})
	}
}

// BenchmarkRun takes turns with srt, from npm's @anthropic-ai/sandbox-runtime, which needs socat and ripgrep.
func BenchmarkRun(b *testing.B) {
	srt, s := testbed.NeedProgram(b, "srt"), testbed.NewSite(b, testbed.OnBwrap)
	peer := s.With()
	peer.Binary = srt
	var ours, theirs []time.Duration
	for b.Loop() {
		ours = append(ours, timed(func() { s.Run(0, "run", "--", "true") }))
		theirs = append(theirs, timed(func() { peer.Run(0, "true") }))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMillis(ours), "berth-ms")
	b.ReportMetric(medianMillis(theirs), "srt-ms")
	b.ReportMetric(medianMillis(ours)/medianMillis(theirs), "ratio")
}
