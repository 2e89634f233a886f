package tools

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/testbed"
)

func TestTheHostsJavaAndMavenRunOnBubblewrap(t *testing.T) {
	t.Parallel()
	testbed.NeedProgram(t, "javac")
	testbed.NeedProgram(t, "mvn")
	s := testbed.NewSite(t, testbed.OnBwrap)
	s.Onboard()

	said := s.Sh(`echo 'class A { public static void main(String[] a) throws Exception {
			System.out.println(javax.net.ssl.SSLContext.getDefault().getProtocol()); } }' >A.java
		java A.java; mvn --version; test ! -e /etc/ssl/private; test ! -e /etc/environment`)
	assert.Contains(t, said, "Default\n")
	assert.Contains(t, said, "Apache Maven")
}

// installNode lays out a stand-in for one of nvm's versions, and returns the site with it on PATH.
func installNode(t *testing.T, s *testbed.Site, version string) *testbed.Site {
	t.Helper()
	top := ".nvm/versions/node/" + version
	s.Write(".nvm/alias/default", "LOGIN")
	s.Write(top+"/etc/npmrc", "//registry/:_authToken=LOGIN")
	s.Write(top+"/lib/node_modules/npm/npmrc", "//registry/:_authToken=LOGIN")
	s.Write(top+"/share/version", version+"\n")
	program := s.Write(top+"/bin/node", "#!/bin/sh\ncat \"$(dirname \"$0\")/../share/version\"\n")
	require.NoError(t, os.Chmod(program, 0o755))
	return s.With("PATH=" + s.Dir + "/" + top + "/bin:" + s.Env["PATH"])
}

func TestAToolComesWithoutItsLoginsAndKeepsItsVersion(t *testing.T) {
	testbed.NeedProgram(t, "node")
	s := testbed.NewSite(t, testbed.OnBwrap)
	old, current := installNode(t, s, "v22.0.0"), installNode(t, s, "v24.0.0")
	assert.Contains(t, strings.Join(old.Onboard().Warnings, "\n"), "--tool node")

	assert.Empty(t, old.Resume(0, "--recreate-sandbox", "--tool", "node", "--check", "node | grep v2[24]").Warnings)
	assert.Equal(t, "v22.0.0\n", s.Sh(`node; grep -rs LOGIN `+s.Dir+`; ! touch "$(command -v node)" 2>/dev/null`))
	assert.Equal(t, "v24.0.0\n", current.Run(0, "run", "--runtime", "bwrap", "--tool", "node", "--", "node").Stdout)

	current.Resume(0, "--recreate-sandbox")
	assert.Equal(t, "v22.0.0\n", s.Sh("node"))
	assert.Contains(t, current.Try("onboard", "demo", "--resume", "--tool", "node").Stderr, "v24.0.0")

	s.Run(0, "stop", "demo")
	require.NoError(t, os.RemoveAll(s.Dir+"/.nvm/versions/node/v22.0.0"))
	assert.Contains(t, s.Try("start", "demo").Stderr, "node is no longer in")
	assert.Contains(t, s.Try("doctor", "demo").Stdout, "node is no longer in")
	current.Resume(0, "--recreate-sandbox", "--tool", "node")
	assert.Equal(t, "v24.0.0\n", s.Sh("node"))
}

func TestTheWizardOffersTheUsersNode(t *testing.T) {
	s := installNode(t, testbed.NewSite(t, testbed.OnBwrap), "v24.0.0")
	p := harness.StartInTerminal(t, s, "onboard", "demo", "--provider", "openai-compatible",
		"--endpoint", s.Model.URL+"/v1", "--api-key-env", "MODEL_KEY")
	for _, prompt := range []string{
		harness.AskModel, harness.AskAgent, harness.AskOptions, "Which of your tools",
		harness.AskChannels, harness.AskReview,
	} {
		p.Answer(harness.WizardStep{Prompt: prompt, Keys: "\r"})
	}
	p.Ends(0)
	assert.Equal(t, "v24.0.0\n", s.Sh("node"))
}
