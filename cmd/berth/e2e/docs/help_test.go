package docs

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/testbed"
)

func TestTheHelpOfOnboardFitsTheTerminal(t *testing.T) {
	t.Parallel()
	p := harness.StartInTerminal(t, testbed.NewSite(t, testbed.OnBwrap), "onboard", "--help")
	p.Expect("For this run only")
	p.Ends(0)

	const columns = 100 // of the harness's terminal
	for line := range strings.Lines(p.Shown()) {
		assert.LessOrEqual(t, len(strings.TrimRight(line, "\r\n")), columns, line)
	}
}
