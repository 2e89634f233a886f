package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard"
	"berth/testdata/testbed"
)

// egressServer returns the rule of a server on the host, and a command that prints its page or its refusal.
func egressServer(t *testing.T) (rule, fetch string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "page")
		if r.URL.Path == "/endless" {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	rule = server.Listener.Addr().String()
	return rule, "busybox wget -qO- http://" + rule + "/hush?hush 2>&1; true"
}

func egressRules(s *testbed.Site) (rules []string) {
	var p onboard.Policy
	require.NoError(s.T, json.Unmarshal([]byte(s.Run(0, "policy", "list", "demo", "--json").Stdout), &p))
	for _, r := range p.Rules {
		rules = append(rules, string(r.Rule)+" "+r.Source)
	}
	return rules
}

func egressRequests(s *testbed.Site) (requests []string) {
	var listed struct{ Requests []onboard.Denied }
	require.NoError(s.T, json.Unmarshal([]byte(s.Run(0, "policy", "requests", "demo", "--json").Stdout), &listed))
	for _, r := range listed.Requests {
		requests = append(requests, fmt.Sprint(r.Target, " ", r.Count))
	}
	return requests
}

func TestTheCommandOfADenialAllowsItForGood(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		testbed.NeedProgram(t, "busybox")
		rule, fetch := egressServer(t)
		s.Onboard()
		s.Sh(fetch)
		_, command, found := strings.Cut(s.Sh(fetch), "run on the host: berth ")
		require.True(t, found)
		assert.Equal(t, []string{rule + " 2"}, egressRequests(s))

		s.Run(0, strings.Fields(strings.TrimRight(command, ")\n"))...)
		assert.Equal(t, "page", s.Sh(fetch))
		assert.Empty(t, egressRequests(s))
		s.Resume(0, "--recreate-sandbox")
		assert.Equal(t, "page", s.Sh(fetch))
		s.Run(0, "policy", "remove", "demo", "http://"+rule+"/")
		assert.Contains(t, s.Sh(fetch), "403")

		log := s.Run(0, "logs", "demo").Stdout
		assert.Equal(t, []int{3, 2}, []int{strings.Count(log, "egress denied"), strings.Count(log, "egress allowed")})
		assert.NotContains(t, log, "hush")
		s.Run(0, "destroy", "demo", "--yes")
		assert.NoDirExists(t, s.Home.Policy("demo"))
	})
}

func TestARuleOfOnboardingCanBeRemovedAndNamedAgain(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	testbed.NeedProgram(t, "busybox")
	rule, fetch := egressServer(t)
	assert.Contains(t, s.JSON(2, s.Line("--allow", "nmp")...).Error.Message, "did you mean npm")
	s.Onboard("--allow", "NPM, "+rule)
	assert.Equal(t, []string{rule + " onboard", "npm onboard"}, egressRules(s))

	download := s.Command("exec", "demo", "--", "busybox", "wget", "-qO-", "http://"+rule+"/endless")
	require.NoError(t, download.Start())
	testbed.Eventually(t, "it has connected", func() bool { return strings.Contains(s.Run(0, "logs", "demo").Stdout, "egress allowed") })
	s.Run(0, "policy", "remove", "demo", rule)
	_ = download.Wait()
	assert.True(t, download.ProcessState.Exited(), "it ended with its rule")

	s.Resume(0)
	s.Resume(0, "--allow", rule, "--dry-run")
	assert.Contains(t, s.Sh(fetch), "403")
	assert.NotContains(t, s.Run(0, "config", "demo").Stdout, rule)
	assert.Contains(t, s.JSON(2, "policy", "remove", "demo", "registry.npmjs.org").Error.Message, "the rule that allows it is npm")
	s.Resume(0, "--allow", rule, "--allow", "npm")
	assert.Equal(t, "page", s.Sh(fetch))

	s.Run(0, "policy", "allow", "demo", "go")
	assert.Contains(t, fmt.Sprint(s.Resume(0, "--allow", "none").Warnings), "berth policy remove demo go")
	assert.Contains(t, s.Sh(fetch), "403")
	assert.Equal(t, []string{"go policy"}, egressRules(s))
	assert.Contains(t, s.Run(0, "config", "demo").Stdout, "allow:\n  - go\n")
}

func TestRulesChangeBesideAnUnfinishedSessionAndStartNothing(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	testbed.NeedProgram(t, "busybox")
	rule, fetch := egressServer(t)
	assert.Equal(t, "no_such_sandbox", s.JSON(2, "policy", "allow", "demo", "npm").Error.Code)
	s.Onboard("--allow", "npm")
	s.Run(0, "stop", "demo")
	s.Resume(1, "--model", "unknown", "--allow", "npm,pypi")
	processes := s.Processes()
	s.Run(0, "policy", "allow", "demo", rule)
	s.Run(0, "policy", "remove", "demo", "npm", "pypi")
	assert.Empty(t, egressRequests(s))
	assert.Equal(t, processes, s.Processes())

	s.Run(0, "onboard", "demo", "--fresh")
	assert.Equal(t, []string{rule + " policy"}, egressRules(s))
	assert.Equal(t, "page", s.Sh(fetch))
}

func TestDamagedGrantsAllowNothingEvenOnceTheyAreMended(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	testbed.NeedProgram(t, "busybox")
	rule, fetch := egressServer(t)
	s.Onboard("--allow", rule)
	s.Write("state/policy/demo/grants.jsonl", "junk\n")
	s.Write("state/policy/demo/denials.jsonl", "junk\n")
	assert.Contains(t, s.Sh(fetch), "berth doctor demo --fix")
	assert.Contains(t, s.Run(1, "doctor", "demo", "--offline").Stdout, "denials.jsonl")

	remedy := s.JSON(6, "policy", "allow", "demo", "npm").Error.Remedy
	assert.Contains(t, s.Run(0, remedy.Command[1:]...).Stdout, rule)
	kept, _ := filepath.Glob(s.Home.Damaged() + "/*.jsonl.*")
	assert.Len(t, kept, 2)
	assert.Contains(t, s.Sh(fetch), "no rule allows")
	assert.Equal(t, []string{rule + " 1"}, egressRequests(s))
	s.Run(0, "policy", "allow", "demo", rule)
	assert.Equal(t, "page", s.Sh(fetch))
}

func TestOneKeyOfTheDashboardAllowsADenial(t *testing.T) {
	s := ptySite(t)
	testbed.NeedProgram(t, "busybox")
	rule, fetch := egressServer(t)
	p := dashboardAt(t, s, "● ready")
	s.Sh(fetch)
	p.expect("▸ " + rule)
	p.press("a")
	p.expect("demo may now connect to " + rule)
	assert.Equal(t, "page", s.Sh(fetch))
	p.press("q")
	dashboardEnds(p, 0)
}
