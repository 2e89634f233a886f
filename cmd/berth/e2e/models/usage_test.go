package models

import (
	"bufio"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/gateway/logfile"
	"berth/onboard/manage"
	"berth/onboard/report"
	"berth/onboard/testbed"
	"berth/onboard/usage"
)

// printedBy decodes what a command prints with --json.
func printedBy[T any](t *testing.T, s *testbed.Site, args ...string) (printed T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(s.Run(0, append(args, "--json")...).Stdout), &printed))
	return printed
}

// The test's model counts 7 tokens in and 3 out for each request.
func TestUsageIsCountedOnceAndOutlivesTheGateway(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	s.Onboard("--price", "m1=1000/2000")
	assert.Zero(t, printedBy[manage.UsageReport](t, s, "usage", "demo").Requests, "the probe is not counted")

	want := usage.Figures{Requests: 2, Input: 14, Output: 6, Cost: new(usage.Dollars(0.026))}
	assert.Equal(t, want, printedBy[manage.Answer](t, s, "ask", "demo", "RUN true").Usage)
	status := s.JSON(0, "status", "demo")
	assert.Equal(t, &want, status.Usage)

	follow := s.Command("logs", "demo", "--json", "--follow")
	out, err := follow.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, follow.Start())
	t.Cleanup(func() { _, _ = follow.Process.Kill(), follow.Wait() })
	tape := filepath.Join(t.TempDir(), "turn.tape")
	assert.EqualValues(t, 1, printedBy[manage.Answer](t, s, "ask", "demo", "hi", "--record", tape).Usage.Requests)
	for lines, requests := bufio.NewScanner(out), 0; requests < 3; {
		var object logfile.Object
		require.True(t, lines.Scan())
		require.NoError(t, json.Unmarshal(lines.Bytes(), &object))
		if object.Request != nil {
			requests++
			assert.Equal(t, new(usage.Dollars(0.013)), object.Request.Cost)
		}
	}

	require.NoError(t, syscall.Kill(status.Gateway.PID, syscall.SIGKILL))
	s.Run(0, "run", "--route", "demo", "--runtime", "bwrap", "--", "sh", "-c", askWithMaxTokens)
	all := printedBy[manage.UsageReport](t, s, "usage", "--since", "7d")
	assert.Equal(t, usage.Figures{Requests: 4, Input: 28, Output: 12, Cost: new(usage.Dollars(0.052))}, all.Figures)
	assert.Contains(t, s.Run(0, "usage", "demo").Stdout, "demo: 4 requests, 28 tokens in and 12 out, $0.0520")

	s.Run(0, "destroy", "demo", "--yes")
	assert.Zero(t, printedBy[manage.UsageReport](t, s, "usage").Requests)
}

func TestABudgetHoldsAgainstParallelRequestsRestartsAndDamage(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	s.Onboard("--budget", "45 tokens")
	probes := len(s.Model.Requests())
	billed := func() int { return len(s.Model.Requests()) - probes }

	said := s.Sh("for i in $(seq 20); do " + askWithMaxTokens + " & done; wait")
	assert.Equal(t, 5, billed(), "the fifth request is the one that goes over")
	assert.Equal(t, 15, strings.Count(said, "budget_spent"))

	s.Run(0, "restart", "demo", "--gateway")
	assert.Equal(t, "budget_spent", s.JSON(5, "ask", "demo", "hi").Error.Code)
	assert.Contains(t, s.Run(0, "run", "--route", "demo", "--runtime", "bwrap", "--", "sh", "-c", askWithMaxTokens).Stdout,
		"budget_spent")
	assert.Equal(t, 5, billed())
	status := s.JSON(0, "status", "demo")
	assert.True(t, status.Budget.Spent)
	assert.Contains(t, strings.Join(status.Warnings, "\n"), "--budget 100tokens")

	s.Resume(0, "--budget", "1000tokens")
	s.Run(0, "ask", "demo", "hi")

	ledger := usage.Path(s.Home.Usage("demo"))
	text, err := os.ReadFile(ledger)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(ledger, append([]byte("damage\n"), text...), 0o600))
	assert.Equal(t, "state_damaged", s.JSON(6, "ask", "demo", "hi").Error.Code)
	assert.Equal(t, report.StatusDegraded, s.JSON(0, "status", "demo").Status)
	s.Run(0, "doctor", "demo", "--fix")
	assert.Equal(t, "budget_spent", s.JSON(5, "ask", "demo", "hi").Error.Code, "damage does not refill a budget")

	s.Resume(0, "--budget", "none")
	s.Run(0, "ask", "demo", "hi")
	assert.EqualValues(t, 7, printedBy[manage.UsageReport](t, s, "usage", "demo").Requests)
}
