package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal/home"
	"berth/testdata/testbed"
)

// sshSetUp saves demo's block after one that asks for the opposite, as a user's file may.
func sshSetUp(s *testbed.Site) {
	testbed.NeedProgram(s.T, "ssh")
	s.Write("ssh_config", "Host *\n  ForwardAgent yes\n  BatchMode yes"+s.Run(0, "ssh-config", "demo").Stdout)
}

// sshCommand is one of OpenSSH's programs, or rsync, with none of Berth's variables.
func sshCommand(s *testbed.Site, program string, args ...string) *exec.Cmd {
	config := []string{"-F", "ssh_config"}
	if program == "rsync" {
		config = []string{"-e", "ssh -F ssh_config"}
	}
	cmd := s.Command()
	cmd.Path, cmd.Args = testbed.NeedProgram(s.T, program), append(append([]string{program}, config...), args...)
	cmd.Env = []string{"PATH=" + testbed.SearchPath(), "HOME=" + s.Dir, "SHELL=/bin/sh"}
	return cmd
}

func sshTry(s *testbed.Site, input, program string, args ...string) testbed.Outcome {
	var stdout, stderr bytes.Buffer
	cmd := sshCommand(s, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	_ = cmd.Run()
	return testbed.Outcome{Status: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

func TestOpenSSHReachesASandbox(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		s.Onboard("--workdir", "app")
		sshSetUp(s)
		killProcesses(s, home.Gateway)
		assert.Equal(t, testbed.Outcome{Status: 7, Stdout: "/workspace/app\nin\na b\n", Stderr: "said\n"},
			sshTry(s, "in\n", "ssh", "-o", `SetEnv=WORDS="a b"`, "demo.berth", "pwd; cat; echo $WORDS$SSH_AUTH_SOCK; echo said >&2; exit 7"))
		assert.Contains(t, sshTry(s, "tty; exit\n", "ssh", "-tt", "demo.berth").Stdout, "/dev/pts/")
		assert.Equal(t, 255, sshTry(s, "", "ssh", "-o", "ExitOnForwardFailure=yes", "-R", "8003:127.0.0.1:"+portFree(t), "demo.berth", "true").Status)

		big := strings.Repeat("0123456789abcdef", 1<<17)
		s.Write("src/big", big)
		assert.Zero(t, sshTry(s, "", "scp", "-rp", "src", "demo.berth:"))
		fetched := sshTry(s, "rename src/big src/moved\nget /workspace/app/src/moved back\n", "sftp", "-b", "-", "demo.berth")
		require.Zero(t, fetched.Status, fetched.Stderr)
		assert.True(t, contentOf(t, s.Dir+"/back") == big, "the content differs") //nolint:testifylint // it is too long to print

		portServe(s, "8001")
		port := portFree(t)
		tunnel := sshCommand(s, "ssh", "-N", "-L", "127.0.0.1:"+port+":localhost:8001", "demo.berth")
		require.NoError(t, tunnel.Start())
		testbed.Eventually(t, "the tunnel is up", func() bool { return portPage(t, "127.0.0.1:"+port) != "refused" })
		assert.Contains(t, portPage(t, "127.0.0.1:"+port), "\n8001\n")
		s.Run(0, "stop", "demo")
		require.Error(t, tunnel.Wait())
		assert.Contains(t, sshTry(s, "", "ssh", "demo.berth", "true").Stderr, "berth start demo")
	})
}

func TestRsyncAndTheOldScpWorkFromAStateFolderWithAnOddName(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	s.Home = home.At(s.Dir + `/it's 100%h "$x" #`)
	s.Env["BERTH_HOME"] = s.Home.Dir()
	s.Onboard()
	sshSetUp(s)
	s.Write("src/a", "one")
	assert.Zero(t, sshTry(s, "", "rsync", "-rt", "src", "demo.berth:"))
	assert.Zero(t, sshTry(s, "", "scp", "-O", "demo.berth:src/a", "back"))
	assert.Equal(t, "one", contentOf(t, s.Dir+"/back"))

	// As in `ssh demo.berth yes | head`.
	unread, output, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	require.NoError(t, unread.Close())
	endless := sshCommand(s, "ssh", "demo.berth", "yes")
	endless.Stdout = output
	require.Error(t, endless.Run())
	assert.Equal(t, 141, endless.ProcessState.ExitCode())
}
