package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/runtime"
	"berth/testdata/testbed"
)

// installScript notes what it can see and reach. Its argument is the registry's real address.
const installScript = `{
	code() { curl -s -o /dev/null -m 20 -w '%{http_code} ' "$@"; }
	hostname 2>/dev/null || cat /proc/sys/kernel/hostname
	code "${npm_config_registry%/}/tiny-words"
	code -X PUT "${npm_config_registry%/}/tiny-words"
	code "${npm_config_registry%/}/-/whoami"
	code "$1/tiny-words"
	code -x http://127.0.0.1:4718 "$1/tiny-words"
} > reached; env > variables; umask 077; echo private > mine`

func tinyNative() string {
	return "tiny-linux-" + strings.Replace(goruntime.GOARCH, "amd64", "x64", 1)
}

// tinyRegistry publishes an agent with a dependency, and with a package for this platform.
func tinyRegistry(s *testbed.Site) (*testbed.Site, *testbed.NPMRegistry) {
	testbed.NeedProgram(s.T, "npm")
	testbed.NeedProgram(s.T, "curl")
	testbed.NodeImage(s.T, s.Engine)
	n := testbed.NPM(s.T)
	n.Publish(testbed.Package{Name: "tiny-words", Version: "1.0.0", Files: map[string]string{"index.js": `module.exports = "hello"`}})
	n.Publish(testbed.Package{Name: tinyNative(), Version: "1.0.0", OS: []string{"linux"}})
	n.Publish(testbed.Package{
		Name: "@test/tiny", Version: "1.0.0", Bin: map[string]string{"tiny": "tiny.js"},
		Scripts:      map[string]string{"postinstall": "sh install.sh " + n.URL},
		Dependencies: map[string]string{"tiny-words": "1"},
		Optional:     map[string]string{tinyNative(): "1.0.0", "tiny-darwin-arm64": "1.0.0"},
		Files: map[string]string{"install.sh": installScript,
			"tiny.js": "#!/usr/bin/env node\nconsole.log(require('tiny-words'), 'from', process.version)"},
	})
	return s.With(n.Env()...), n
}

// tinyLine onboards a sandbox with that agent, on the default image.
func tinyLine(s *testbed.Site, name, version, node string) []string {
	manifest := s.Write(name+".yaml", fmt.Sprintf(`format: 1
name: tiny
package: "@test/tiny"
version: %s
node: %s
image: %s
apis: [chat]
turn:
  command: [tiny]
`, version, node, testbed.NodeImageName))
	return slices.Concat([]string{"onboard", name, "--runtime", s.Runtime, "--agent", manifest}, s.RouteFlags())
}

func TestAnAgentInstallsOnceBehindAMirrorAndIsReadOnly(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		s, n := tinyRegistry(s)
		s.Write(".npmrc", n.DemandToken())
		first, twin := s.Command(tinyLine(s, "demo", "1.0.0", "18")...), tinyLine(s, "twin", "1.0.0", "18")
		var said strings.Builder
		first.Stdout, first.Stderr = &said, &said
		require.NoError(t, first.Start())
		s.Run(0, twin...)
		require.NoError(t, first.Wait(), "%s", &said)
		assert.Equal(t, 1, n.Requests("tiny-1.0.0.tgz"), "two onboardings at once install once")
		assert.Contains(t, s.Run(0, "ask", "demo", "hi").Stdout, "hello from v")

		const installed = runtime.ToolsDir + "/lib/node_modules/@test/tiny"
		assert.Equal(t, runtime.Hostname+"\n200 405 404 000 503 ", s.Sh("cat "+installed+"/reached"), "nobody serves the proxy port")
		assert.Contains(t, s.Sh("cat "+installed+"/variables"), "npm_package_name=@test/tiny")
		assert.Empty(t, s.Sh("grep -rl -e "+testbed.NPMToken+" -e "+testbed.Key+" "+runtime.ToolsDir+" || true"))
		assert.Equal(t, "bin\nlib\ntiny\n644\n", s.Sh("cd "+runtime.ToolsDir+"; ls -A; ls bin; stat -c %a "+installed+"/mine"))
		assert.Contains(t, s.Sh("touch "+installed+"/tiny.js 2>&1 || true"), "Read-only file system")

		before := n.Requests("")
		s.Run(0, tinyLine(s, "third", "1.0.0", "18")...)
		assert.Equal(t, before, n.Requests(""), "another sandbox asks the registry nothing")
		s.Run(0, "destroy", "twin", "--yes")
		s.Run(0, "destroy", "third", "--yes")
		requireConverged(s)
	})
}

func TestAnInstallThatIsKilledInMidDownloadResumes(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		s, n := tinyRegistry(s)
		reached := make(chan struct{})
		announce := sync.OnceFunc(func() { close(reached) })
		n.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.HasSuffix(r.URL.Path, "tiny-words-1.0.0.tgz") {
				return false
			}
			_, _ = w.Write([]byte{0x1f, 0x8b})
			_ = http.NewResponseController(w).Flush()
			announce()
			<-r.Context().Done()
			return true
		})
		cmd := s.Command(tinyLine(s, "demo", "1.0.0", "18")...)
		require.NoError(t, cmd.Start())
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		select {
		case <-reached:
		case err := <-ended:
			require.Fail(t, "it ended before the download", "%v", err)
		}
		if s.Engine == nil {
			testbed.Eventually(t, "the other two tarballs are in npm's cache", func() bool {
				kept, _ := filepath.Glob(s.Home.Tools() + "/*/files/.cache/npm/_cacache/content-v2/sha512/*/*/*")
				return len(kept) == 2
			})
		}
		require.NoError(t, cmd.Process.Kill())
		<-ended

		n.Intercept(nil)
		s.Resume(0)
		assert.Contains(t, s.Sh("tiny"), "hello from v")
		if s.Engine == nil {
			assert.Equal(t, 1, n.Requests("/tiny-1.0.0.tgz"), "what had arrived is not fetched again")
		}
		requireConverged(s)
	})
}

func TestARegistrysFaultsAreToldApartAndLeaveNoHalfInstall(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		s, n := tinyRegistry(s)
		unknown := s.JSON(1, tinyLine(s, "demo", "9.9.9", "18")...).Error
		assert.Equal(t, "install_failed", unknown.Code)
		assert.Contains(t, unknown.Message, "there is no @test/tiny@9.9.9")

		n.Fail("/", http.StatusServiceUnavailable)
		assert.Equal(t, "registry_unavailable", s.JSON(5, append(tinyLine(s, "demo", "1.0.0", "18"), "--resume")...).Error.Code)

		// npm itself would end well.
		n.Fail(tinyNative()+"-1.0.0.tgz", http.StatusForbidden)
		assert.Contains(t, s.Resume(1).Error.Message, "403 Forbidden for the files of "+tinyNative())
		assert.Empty(t, s.Containers())

		n.Intercept(nil)
		s.Resume(0)
		s.Sh("test -d " + runtime.ToolsDir + "/lib/node_modules/@test/tiny/node_modules/" + tinyNative())
		requireConverged(s)
	})
}

func TestTheUsersNodeStandsInForASystemsThatIsTooOld(t *testing.T) {
	t.Parallel()
	s, _ := tinyRegistry(testbed.NewSite(t, testbed.OnBwrap))
	node := testbed.NewestNode(t)
	testbed.Need(t, "a Node outside /usr that is newer than the system's", !strings.HasPrefix(node, "/usr/"))
	output, err := exec.CommandContext(t.Context(), node, "--version").Output()
	require.NoError(t, err)
	s = s.With("PATH=" + s.Env["PATH"] + ":" + filepath.Dir(node))

	refused := s.JSON(2, tinyLine(s, "demo", "1.0.0", "999")...).Error
	assert.Equal(t, "node_missing", refused.Code)
	assert.Contains(t, refused.Message, "Node.js 999 or later")

	s.Run(0, tinyLine(s, "demo", "1.0.0", strings.Trim(string(output), "v\n"))...)
	assert.Equal(t, "hello from "+string(output), s.Sh("tiny"))
	assert.Equal(t, "node\nnpm\nnpx\ntiny\nbin\nlib\nnode\n", s.Sh("cd "+runtime.ToolsDir+"; ls bin; ls node; ls node/bin"))
}
