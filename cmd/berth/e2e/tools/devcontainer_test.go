package tools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/option"
	"berth/onboard/report"
	"berth/onboard/testbed"
)

const devContainerFile = "app/.devcontainer/devcontainer.json"

func TestADevContainerGivesItsToolsAndNoneOfItsPrivileges(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, "docker").With("OF_THE_HOST=private")
	s.Write("app/.gitignore", ".env\n")
	s.Write("app/.env", "private")
	s.Write("app/.devcontainer/Dockerfile", "FROM "+testbed.Image+"\nENV PATH=/usr/bin:/bin:/own\nARG WORD\n"+
		"RUN echo $WORD > /word\nCOPY . /src\n")
	busy := harness.FreePort(s)
	harness.OccupyPort(s, busy)
	file := s.Write(devContainerFile, fmt.Sprintf(`{
		"build": {"dockerfile": "Dockerfile", "context": "..", "args": {"WORD": "built"}},
		"remoteEnv": {"PATH": "${containerEnv:PATH}:/more", "TAKEN": "${localEnv:OF_THE_HOST}"},
		"forwardPorts": [%s],
		"postCreateCommand": "pwd > ~/after; printf inside > ~/index.html; busybox httpd -h ~ -p 127.0.0.1:%[1]s",
		"initializeCommand": "touch %s/ran", "runArgs": ["--privileged"],
	}`, busy, s.Dir))

	result := s.JSON(0, harness.FromFlags(s, file, "--mount", s.Dir+"/app:/workspace/app")...)
	assert.Equal(t, "built\n/workspace/app\n", s.Sh(`cat /word ~/after; test -e /src/.gitignore -a ! -e /src/.env`))
	assert.Contains(t, s.Sh(`echo "$PATH,$TAKEN."`), ":/own:/more")
	s.Sh(`test -z "$TAKEN"`)
	assert.NoFileExists(t, s.Dir+"/ran")
	assert.Contains(t, strings.Join(result.Warnings, "\n"), "runArgs")
	assert.Equal(t, "inside", harness.PageAt(s, fmt.Sprint(harness.RecordOf(s).Settings.Publish[0].Host)))

	again := s.Resume(0)
	assert.Equal(t, report.Skip, harness.ActionOf(again, "verify"))
	assert.Empty(t, again.Warnings)
	assert.Contains(t, harness.CheckOf(t, harness.DoctorReport(s, 0, "demo"), "devcontainer").Detail, "runArgs")

	assert.Equal(t, "built\n", s.Run(0, "run", "--from", file, "--", "cat", "/word").Stdout)
}

func TestADevContainersBuildGetsNeitherTheProxysPasswordNorTheEnginesNetwork(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, "docker")
	const dockerfile, from = "app/.devcontainer/Dockerfile", "FROM " + testbed.Image + "\n"
	file := s.Write(devContainerFile, `{"build": {"dockerfile": "Dockerfile"}}`)

	// Nothing dials the proxy. The step names this test's folder, so that no other build's cache answers for it.
	s.Write(dockerfile, from+"RUN echo $https_proxy $HTTPS_PROXY > /built # "+s.Dir+"\n")
	s.Run(0, harness.FromFlags(s, file, "--proxy", "http://me:dummy@proxy.invalid:3128",
		"--setup", "echo $https_proxy > /set-up")...)
	const bare = "http://proxy.invalid:3128"
	assert.Equal(t, bare+" "+bare+"\n"+bare+"\n", s.Sh("cat /built /set-up"))

	// A throwaway takes the same care, and so does a build whose proxy is in Docker's own config file.
	s.Write(dockerfile, from+"RUN echo $https_proxy > /thrown-away # "+s.Dir+"\n")
	s.Write("docker/config.json", `{"proxies": {"default": {"httpsProxy": "http://me:dummy@other.invalid:3128"}}}`)
	throwaway := s.With("DOCKER_CONFIG="+s.Dir+"/docker").Run(0, "run", "--from", file, "--", "cat", "/thrown-away")
	assert.Equal(t, "http://other.invalid:3128\n", throwaway.Stdout)

	port := harness.FreePort(s)
	harness.OccupyPort(s, port)
	s.Write(dockerfile, from+"ADD http://127.0.0.1:"+port+"/ /page\n")
	assert.Contains(t, s.Resume(1, "--recreate-sandbox").Error.Message, "ADD on line 2")
	s.Sh("test -e /built")
}

func TestADevContainersCommandsSurviveAKillAndRunOnceInEachSandbox(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, "docker")
	file := s.Write(devContainerFile, `{"image": "`+testbed.Image+`",
		"onCreateCommand": ["sh", "-c", "echo first >> log"],
		"postCreateCommand": {"waits": "touch waiting; test -e go || sleep 60; test -e good && echo second >> log"}}`)

	run := s.Command(harness.FromFlags(s, file, "--check", "grep second log")...)
	require.NoError(t, run.Start())
	testbed.Eventually(t, "the second command", func() bool {
		return s.Try("exec", "demo", "--", "test", "-e", "waiting").Status == 0
	})
	require.NoError(t, run.Process.Kill())
	require.Error(t, run.Wait())

	s.Sh("touch go")
	assert.Equal(t, "post_create_failed", s.Resume(1).Error.Code)
	s.Try("start", "demo")
	assert.Equal(t, report.StatusFailed, harness.DemoInList(s).Status, "a start does not pass for the commands")

	s.Sh("touch good")
	s.Resume(0)
	assert.Equal(t, "first\nsecond\n", s.Sh("cat log"))
	s.Resume(0, "--recreate-sandbox")
	assert.Equal(t, "first\nsecond\nfirst\nsecond\n", s.Sh("cat log"))
}

func TestTheWizardOffersTheRepositorysDevContainer(t *testing.T) {
	s := testbed.NewSite(t, "bwrap")
	file := s.Write(devContainerFile, `{"image": "`+testbed.Image+`"}`)
	harness.HostGit(s, "git init -q app")

	d := harness.NewDialogue(t, s, option.Request{Name: "demo", Options: option.Options{"repo": {s.Dir + "/app"}}})
	d.Reply("provider", "echo", "agent", "basic")
	assert.Equal(t, file, d.Expect("devcontainer").Choices[0].Value)
	d.Reply("devcontainer", file)
	assert.NotEmpty(t, d.Expect("devcontainer").Problem, "the dialogue has no engine")
	d.Reply("devcontainer", option.None)
	d.Expect("options")
}
