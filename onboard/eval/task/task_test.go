package task

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/fingerprint"
	"berth/onboard/fault"
)

type files = map[string]string

// write lays out the smallest task with more files over it. A text of "-> X" makes a link, and "-" leaves a file out.
func write(t *testing.T, dir string, more files) string {
	all := files{instructionFile: "Do it.\n", testScript: "true\n"}
	maps.Copy(all, more)
	for name, text := range all {
		if text == "-" {
			continue
		}
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			require.NoError(t, os.Symlink(target, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	return dir
}

func findOne(t *testing.T, dir string) Task {
	tasks, err := Find(t.Context(), dir)
	require.NoError(t, err)
	require.Len(t, tasks, 1)
	return tasks[0]
}

func taskWith(t *testing.T, more files) Task { return findOne(t, write(t, t.TempDir(), more)) }

func TestTasksAreFoundInNameOrder(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"b", "a", ".hidden"} {
		write(t, filepath.Join(dir, name), nil)
	}
	require.NoError(t, os.Symlink(write(t, t.TempDir(), nil), dir+"/linked"))
	require.NoError(t, os.Mkdir(dir+"/results", 0o755))
	require.NoError(t, os.WriteFile(dir+"/README.md", nil, 0o644))

	tasks, err := Find(t.Context(), dir)
	require.NoError(t, err)
	var names []string
	for _, task := range tasks {
		names = append(names, task.Name)
	}
	assert.Equal(t, []string{"a", "b", "linked"}, names)

	t.Chdir(dir + "/b")
	assert.Equal(t, tasks[1], findOne(t, "."))
}

func TestWhatIsNoFolderOfTasksIsRefused(t *testing.T) {
	dir := write(t, t.TempDir(), nil)
	for path, want := range map[string]string{
		dir + "/absent": "no such file", dir + "/" + instructionFile: "it is a file", t.TempDir(): "it has no task",
		write(t, t.TempDir()+"/a\x1b[2J", nil): "not plain text",
	} {
		_, err := Find(t.Context(), path)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheSmallestTaskHasDefaults(t *testing.T) {
	task := taskWith(t, nil)
	assert.Equal(t, "Do it.", task.Instruction)
	assert.FileExists(t, task.Tests.Dir+"/test.sh")
	assert.Equal(t, Phase{Timeout: DefaultTimeout}, task.Agent)
	assert.Equal(t, Phase{Timeout: DefaultTimeout}, task.Verifier)
	assert.Zero(t, task.Environment)
	assert.Empty(t, task.Solution.Dir+task.Workspace+task.Unsupported)
}

func TestTheInstructionLosesOnlyItsLeadingCanary(t *testing.T) {
	task := taskWith(t, files{instructionFile: "<!-- a CANARY -->\n# canary GUID 1\n\n  Feed it.\n# The canary\n"})
	assert.Equal(t, "  Feed it.\n# The canary", task.Instruction)
}

func TestTextFromWindowsIsTheSameTask(t *testing.T) {
	clean := taskWith(t, files{instructionFile: "a\rb\n  ", configFile: "[agent]\ntimeout_sec = 5\n"})
	saved := taskWith(t, files{
		instructionFile: "\xff\xfea\x00\r\x00\n\x00b\x00", configFile: "\ufeff[agent]\r\ntimeout_sec = 5\r\n",
	})
	assert.Equal(t, clean.Digests, saved.Digests)
	assert.Equal(t, 5*time.Second, saved.Agent.Timeout)
}

func TestAnImageComesBeforeADockerfile(t *testing.T) {
	const image = "[environment]\ndocker_image = 'debian:12'"

	built := taskWith(t, files{dockerfile: "FROM scratch"})
	assert.FileExists(t, built.Environment.Build.Dockerfile)
	assert.True(t, built.Environment.NeedsImage())

	both := taskWith(t, files{dockerfile: "FROM scratch", configFile: image})
	assert.Contains(t, both.Environment.Image, "debian:12")
	assert.Zero(t, both.Environment.Build)
	assert.Empty(t, both.Workspace)

	assert.FileExists(t, taskWith(t, files{"environment/data": "1", configFile: image}).Workspace+"/data")
}

func TestABadTaskIsRefusedWithItsCause(t *testing.T) {
	outside := write(t, t.TempDir(), nil)
	for want, more := range map[string]files{
		"instruction.md is missing or empty": {instructionFile: "-"},
		"tests/test.sh is missing":           {testScript: "-"},
		"instruction.md must be a file":      {instructionFile: "-> " + outside + "/instruction.md"},
		"tests/test.sh must be a file":       {testScript: "-> ../instruction.md"},
		"workspace must be a folder":         {workspaceDir: "-> tests"},
		"solve.sh, line 1: it is not UTF-8":  {solveScript: "a\x00b\x00"},
		"64 KiB":                             {configFile: strings.Repeat("\n", maxConfig+1)},
		"1 MiB":                              {instructionFile: strings.Repeat("a", maxInstruction+1)},
		"task.toml: line 2":                  {configFile: "[agent]\ntimeout_sec ="},
	} {
		dir := t.TempDir()
		write(t, dir+"/good", nil)
		bad := write(t, dir+"/wrong", more)

		_, err := Find(t.Context(), dir)
		var refusal *fault.TaskError
		require.ErrorAs(t, err, &refusal, want)
		assert.Equal(t, bad, refusal.Path)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPipeIsNeverOpened(t *testing.T) {
	dir := write(t, t.TempDir(), nil)
	require.NoError(t, syscall.Mkfifo(dir+"/tests/pipe", 0o600))
	findOne(t, dir)

	require.NoError(t, syscall.Mkfifo(dir+"/task.toml", 0o600))
	_, err := Find(t.Context(), dir)
	assert.ErrorContains(t, err, "task.toml is not a file")
}

func TestAChangeShowsInTheDigestOfItsPartAlone(t *testing.T) {
	whole := files{
		configFile: "# 1", dockerfile: "FROM a", solveScript: "true", "workspace/a": "1", "workspace/.dockerignore": "*",
	}
	before := taskWith(t, whole).Digests
	require.Len(t, before, 6)

	for _, name := range []string{instructionFile, configFile, dockerfile, testScript, solveScript, "workspace/a"} {
		changed := maps.Clone(whole)
		changed[name] = "# 2"
		part, _, _ := strings.Cut(name, "/")
		for other, digest := range taskWith(t, changed).Digests {
			assert.Equal(t, other != part, digest == before[other], "%s, after a change to %s", other, name)
		}
	}
}

func TestAnotherCloneIsNoDrift(t *testing.T) {
	before := taskWith(t, nil).Digests
	dir := write(t, t.TempDir(), files{"tests/__pycache__/a.pyc": "1", "tests/.DS_Store": "1"})
	require.NoError(t, os.Chmod(dir+"/"+testScript, 0o660))
	assert.Equal(t, before, findOne(t, dir).Digests)

	require.NoError(t, os.Chmod(dir+"/"+testScript, 0o755))
	assert.NotEqual(t, before, findOne(t, dir).Digests)
}

const harborConfig = `
schema_version = "1.2"
artifacts = ["/app/out", { source = "/app/log" }]
[task]
name = "some/name"
[metadata]
tags = ["a"]
[agent]
timeout_sec = 1_200
[verifier]
timeout_sec = 1.5
env = { STRICT = true, SEED = 7 }
[solution.env]
FAST = "1"
[environment]
build_timeout_sec = "60"
cpus = "2"
memory_mb = 2048
storage_mb = 10240
gpus = 1
workdir = "/app/"
network_mode = "no-network"
mcp_servers = []
env = { MODE = "a # b" }
`

func TestSettingsAreRead(t *testing.T) {
	task := taskWith(t, files{configFile: harborConfig})
	assert.Equal(t, Phase{Timeout: 20 * time.Minute}, task.Agent)
	assert.Equal(t, Phase{1500 * time.Millisecond, files{"STRICT": "true", "SEED": "7"}}, task.Verifier)
	assert.Equal(t, files{"FAST": "1"}, task.SolutionEnv)
	assert.Equal(t, Environment{
		Workdir: "/app", Env: files{"MODE": "a # b"}, Limits: fingerprint.Limits{Memory: 2 << 30, MilliCPUs: 2000},
		GPU: true, Offline: true,
	}, task.Environment)
	assert.Empty(t, task.Caveats)
	assert.Empty(t, task.Unsupported)
}

func TestOlderSpellingsAreRead(t *testing.T) {
	task := taskWith(t, files{configFile: "version = '1.0'\n[environment]\nmemory = '1.5G'\nstorage = '9G'\nallow_internet = false"})
	assert.Equal(t, Environment{Limits: fingerprint.Limits{Memory: 1536 << 20}, Offline: true}, task.Environment)
	assert.Empty(t, task.Caveats)
}

func TestATaskGetsNoVariableOfThisMachine(t *testing.T) {
	t.Setenv("MINE", "secret")
	task := taskWith(t, files{configFile: `[verifier.env]
		A = "${MINE}"
		B = "${MINE:-plain}"
		C = "${MINE:-}"
		D = "$MINE"
		OPENAI_API_KEY = "${MINE}"
		OPENAI_BASE_URL = "http://elsewhere.invalid"`})
	assert.Equal(t, files{"B": "plain", "C": "", "D": "$MINE"}, task.Verifier.Env)
	require.Len(t, task.Caveats, 3)
	assert.Contains(t, task.Caveats[0], "verifier.env.A is left out")
	assert.Contains(t, task.Caveats[1], "--judge")
}

func TestABadSettingIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"agent.timeout_sec = 0":                          `agent.timeout_sec is "0"`,
		"verifier.timeout_sec = nan":                     "verifier.timeout_sec",
		"verifier.timeout_sec = 1e30":                    "up to 604800",
		"agent.timeout_sec = [1]":                        "line 1: the value is of the wrong type",
		"environment.gpus = 'many'":                      "line 1: the value is of the wrong type",
		"environment.cpus = -1":                          "environment.cpus",
		"environment.memory_mb = 2":                      "from 32 up",
		"environment.memory_mb = '2G'":                   "environment.memory_mb",
		"environment = {memory = '1G', memory_mb = 512}": "differ",
		"environment.workdir = 'app'":                    "not an absolute path",
		"environment.docker_image = 'a b'":               "environment.docker_image",
		"agent.network_mode = 'none'":                    "no-network",
		"solution.env.'A=B' = '1'":                       "cannot be a variable",

		"environment.env.A = '" + strings.Repeat("a", maxVariables) + "'": "32 KiB",
	} {
		assert.ErrorContains(t, new(Task).configure(text), want, "%.60s", text)
	}
}

func TestWhatBerthCannotGiveIsAReason(t *testing.T) {
	for want, more := range map[string]files{
		"several steps":  {configFile: "[[steps]]\nname = 'a'", instructionFile: "-", testScript: "-"},
		"not for Linux":  {configFile: "environment.os = 'windows'", testScript: "-"},
		"TPU":            {configFile: "[environment.tpu]\ntype = 'v4'"},
		"MCP":            {configFile: "[[environment.mcp_servers]]\nname = 'a'"},
		"of its own":     {configFile: "[verifier.environment]\ndocker_image = 'a'"},
		"docker-compose": {"environment/docker-compose.yaml": "services: {}"},
	} {
		assert.Contains(t, taskWith(t, more).Unsupported, want)
	}
}

func TestWhatATaskRunsWithoutIsACaveat(t *testing.T) {
	for want, more := range map[string]files{
		"user for the agent":    {configFile: "agent.user = 0"},
		"user for the grader":   {configFile: "verifier.user = 'root'"},
		"network while grading": {configFile: "verifier.network_mode = 'public'"},
		"the arm's rules":       {configFile: "[agent]\nnetwork_mode = 'allowlist'\nallowed_hosts = ['a.invalid']"},
		"waits for a service":   {configFile: "[environment.healthcheck]\ncommand = 'true'"},
		"agent.timeout_secs":    {configFile: "[agent]\ntimeout_secs = 5"},
		"test.sh runs apt-get":  {testScript: "# no curl here\nsudo apt-get update\n"},
	} {
		task := taskWith(t, more)
		require.Len(t, task.Caveats, 1, want)
		assert.Contains(t, task.Caveats[0], want)
		assert.Empty(t, task.Unsupported)
	}
}

func FuzzConfigure(f *testing.F) {
	f.Add(harborConfig)
	f.Add("[[steps]]\n[environment]\nmemory = '2G'\nenv.A = '${B:-c}'\n[verifier.environment]")
	f.Fuzz(func(t *testing.T, text string) {
		var task Task
		if task.configure(text) != nil {
			return
		}
		for _, phase := range []Phase{task.Agent, task.Verifier} {
			require.Positive(t, phase.Timeout)
			require.LessOrEqual(t, phase.Timeout, maxTimeout)
		}
		memory := task.Environment.Limits.Memory
		require.True(t, memory == 0 || memory >= fingerprint.MinMemory)
	})
}

func TestScriptsThatWereSavedForWindowsAreTheSameTask(t *testing.T) {
	clean := taskWith(t, files{testScript: "a\nb\n", "tests/lib/x.sh": "c\n", "tests/data": "d\r\n", solveScript: "e\n"})
	windows := taskWith(t, files{
		testScript: "\ufeffa\r\nb\r\n", "tests/lib/x.sh": "c\r\n", "tests/data": "d\r\n",
		solveScript: "\xff\xfee\x00\r\x00\n\x00",
	})
	assert.Equal(t, clean.Digests, windows.Digests)
	assert.Equal(t, map[string]string{"test.sh": "a\nb\n", "lib/x.sh": "c\n"}, windows.Tests.converted)
	assert.Equal(t, map[string]string{"solve.sh": "e\n"}, windows.Solution.converted)

	assert.Empty(t, taskWith(t, files{"tests/sample.sh": "data\r\n"}).Tests.converted)
}
