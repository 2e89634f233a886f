package fault

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestABusySandboxIsWaitedForLongerHoweverTheFlagWasSpelled(t *testing.T) {
	for _, wait := range [][]string{{"--wait", "20m"}, {"--wait=20m"}} {
		s := Situation{Failed: NewCommandLine(append([]string{"doctor", "demo"}, wait...)...)}
		assert.Equal(t, "berth doctor demo --wait 40m", Quote(s.Wait().Command...))
	}
}
