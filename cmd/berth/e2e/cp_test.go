package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard"
	"berth/testdata/testbed"
)

func TestCpCopiesBothWays(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		s.Onboard("--workdir", "app")
		big := strings.Repeat("0123456789abcdef", 1<<18)
		require.NoError(t, os.Chmod(s.Write("src/bin/run", big), 0o750))
		require.NoError(t, os.Symlink("/etc/passwd", s.Dir+"/src/link"))
		s.Write("-a:b", "colon")

		assert.Equal(t, "Copied src to demo:: 2 files, 4MiB.\n", s.Run(0, "cp", "src", "demo:").Stdout)
		s.Run(0, "cp", "-r", "./-a:b", "demo:~")
		assert.Equal(t, "750 4194304\n/etc/passwd\ncolon", s.Sh("stat -c '%a %s' /workspace/app/src/bin/run; readlink src/link; cat ~/-a:b; mkfifo \"src/$(printf 'p\\033[2J')\""))

		var result onboard.CopyResult
		require.NoError(t, json.Unmarshal([]byte(s.Run(0, "cp", "demo:src", "back", "--json").Stdout), &result))
		assert.Equal(t, []int{1, 2, 1, 1}, []int{result.Files, result.Folders, result.Links, result.Skipped})
		assert.True(t, contentOf(t, s.Dir+"/back/bin/run") == big, "the content differs") //nolint:testifylint // it is too long to print
		target, err := os.Readlink(s.Dir + "/back/link")
		require.NoError(t, err)
		assert.Equal(t, "/etc/passwd", target)
		assert.Equal(t, "berth: back/p: skipped: it is a socket, a pipe or a device\n", s.Run(0, "cp", "demo:src/.", "back").Stderr)
		assert.ElementsMatch(t, []string{"bin", "link"}, namesIn(s.Dir+"/back"))
	})
}

func TestCpSaysWhyItCannotCopyAndHowToGoOn(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	s.Onboard()
	s.Write("repo/.git/config", "mine")
	s.Sh("mkdir .git; printf theirs > .git/config; head -c 5000 /dev/zero > big")
	for _, c := range []struct{ from, to, code, message string }{
		{"a", "b", "bad_usage", "NAME:PATH"},
		{"demo:a", "other:b", "bad_usage", "both sides"},
		{"repo", "other:", "no_such_sandbox", "other"},
		{"absent", "demo:", "copy_failed", "demo: absent: no such file"},
		{"demo:absent", ".", "copy_failed", "in the sandbox, absent: no such file"},
		{"repo", "demo:/usr", "copy_failed", "in the sandbox, /usr/repo: read-only file system"},
		{"state/secrets", "demo:", "copy_failed", "Berth's own state"},
	} {
		failure := s.JSON(onboard.Codes()[c.code], "cp", c.from, c.to).Error
		assert.Equal(t, c.code, failure.Code)
		assert.Contains(t, failure.Message, c.message)
	}

	s.Run(0, s.JSON(1, "cp", "demo:big", ".", "--max-size", "4k").Error.Remedy.Command[1:]...)
	assert.Len(t, contentOf(t, s.Dir+"/big"), 5000)

	assert.Contains(t, s.Run(0, "cp", "demo:.", "repo").Stderr, "repo/.git: skipped")
	refused := s.JSON(1, "cp", "demo:.git", "repo").Error
	assert.Equal(t, "mine", contentOf(t, s.Dir+"/repo/.git/config"))
	s.Run(0, refused.Remedy.Command[1:]...)
	assert.Equal(t, "theirs", contentOf(t, s.Dir+"/repo/.git/config"))
}
