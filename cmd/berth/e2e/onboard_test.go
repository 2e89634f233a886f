package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"berth/testdata/testbed"
)

func TestSmoke(t *testing.T) {
	for _, r := range []string{"bwrap", "user", "docker", "podman"} {
		t.Run(r, func(t *testing.T) {
			var s *testbed.Site
			if r == "user" {
				s = testbed.NewSite(t, "bwrap").AsOrdinaryUser()
			} else {
				s = testbed.NewSite(t, r)
			}
			s.Onboard()
			require.Contains(t, s.Run(0, "ask", "demo", "RUN id").Stdout, "agent")
		})
	}
}
