package plan

import (
	"context"
	"encoding/pem"
	"errors"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/fingerprint"
	"berth/journal/home"
	"berth/onboard/fault"
	"berth/onboard/internal/session"
	"berth/onboard/option"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
)

const (
	modelKey = "sk-0123456789abcdefghijklmn"
	botToken = "123456:ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghi"
)

// willingDriver accepts every plan. The planner asks a driver for nothing else.
type willingDriver struct{ runtime.Driver }

func (willingDriver) Check(context.Context, runtime.Spec) error { return nil }

// A fixture is a state folder, a folder for the user's files, an environment, and a sandbox that starts out new.
type fixture struct {
	*testing.T
	dir     string
	env     map[string]string
	store   state.Store
	sandbox state.Sandbox
}

func newFixture(t *testing.T) *fixture {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)

	f := &fixture{T: t, dir: dir, sandbox: state.Sandbox{Row: registry.Row{Name: "demo"}}}
	f.env = map[string]string{
		"OPENAI_API_KEY": modelKey, "OTHER_KEY": modelKey + "2", "TOKEN": "a-secret-of-the-user", "HOME": dir,
		"TELEGRAM_BOT_TOKEN": botToken,
	}
	f.store = state.Store{
		Home:     home.At(filepath.Join(t.TempDir(), "berth")),
		Getenv:   func(name string) string { return f.env[name] },
		Driver:   func(registry.Place) (runtime.Driver, error) { return willingDriver{}, nil },
		Runtimes: runtime.Kinds{{Name: "host", Title: "the host"}, {Name: "engine", TakesImages: true}, clusterKind()},
	}
	return f
}

func (f *fixture) write(name, content string) string {
	path := filepath.Join(f.dir, name)
	require.NoError(f, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(f, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// flags reads words such as "memory=1g". DIR stands for the folder of the user's files.
func (f *fixture) flags(line string) option.Options {
	options := option.Options{}
	for _, word := range strings.Fields(line) {
		name, value, _ := strings.Cut(word, "=")
		options[name] = append(options[name], strings.ReplaceAll(value, "DIR", f.dir))
	}
	return options
}

func (f *fixture) try(flags option.Options, config string) (*Draft, error) {
	request := option.Request{Name: "demo", Options: flags}
	if config != "" {
		request.Config = f.write("berth.yaml", config)
	}
	return Make(f.Context(), f.store, f.sandbox, request, report.NewReporter(nil))
}

func (f *fixture) plan(flags option.Options, config string) *Draft {
	draft, err := f.try(flags, config)
	require.NoError(f, err)
	return draft
}

// onboard records a plan as a finished run would.
func (f *fixture) onboard(flags option.Options) *Draft {
	draft := f.plan(flags, "")
	plan := draft.Plan
	require.NoError(f, draft.Keyring.Write(draft.Keyring.Unstored(plan.Secrets())))

	f.sandbox.Row = registry.Row{
		Name: "demo", State: registry.Published, Place: plan.Place, Settings: plan.Settings, Channels: plan.Channels,
		Sandbox: registry.Sandbox{ID: "first", Receipt: fingerprint.NewReceipt(plan.Inputs)},
	}
	return draft
}

func printed(draft *Draft) option.Options { return option.Of(draft.Plan, draft.Keyring.Read) }

func TestFlagsOverrideTheConfigFileAndWhatIsRecorded(t *testing.T) {
	const recorded = "provider=echo workdir=old memory=1g cpus=2 env=A=1 env=B=2 check=true trust-git=true"
	for name, c := range map[string]struct {
		flags, config string
		want          map[string]string // an empty value is the default
	}{
		"what is not named stays": {flags: "cpus=1",
			want: map[string]string{"cpus": "1", "workdir": "/workspace/old", "env": "A=1 B=2", "trust-git": "true"}},
		"a list is replaced whole": {flags: "env=C=3", want: map[string]string{"env": "C=3"}},
		"the last value counts":    {flags: "workdir=a workdir=b", want: map[string]string{"workdir": "/workspace/b"}},
		"none restores a default": {flags: "workdir=none cpus=none trust-git=none",
			want: map[string]string{"workdir": "", "cpus": "", "trust-git": ""}},
		"none empties a list":       {flags: "env=none check=none", want: map[string]string{"env": "", "check": ""}},
		"none drops earlier values": {flags: "env=C=3 env=none env=D=4", want: map[string]string{"env": "D=4"}},
		"none lifts a limit": {flags: "memory=none pids=none",
			want: map[string]string{"memory": "none", "pids": "none"}},
		"default restores a limit":    {flags: "memory=default", want: map[string]string{"memory": ""}},
		"the usual pids is no change": {flags: "pids=4096", want: map[string]string{"pids": ""}},
		"a file leaves the rest at the default": {config: "cpus: 3",
			want: map[string]string{"cpus": "3", "workdir": "", "memory": "", "env": "", "provider": "echo"}},
		"a flag overrides the file": {flags: "cpus=4 env=F=1", config: "cpus: 3\npids: 99\nenv: {G: 1}",
			want: map[string]string{"cpus": "4", "pids": "99", "env": "F=1"}},
		"another provider drops the file's route": {flags: "provider=echo",
			config: "provider: openai\nmodel: m1\napi-key-env: OTHER_KEY",
			want:   map[string]string{"provider": "echo", "model": "", "api-key-env": ""}},
		"a comment is cut, but not from a command": {config: `{workdir: "app # here", check: "true # why"}`,
			want: map[string]string{"workdir": "/workspace/app", "check": "true # why"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.onboard(f.flags(recorded))

			got := printed(f.plan(f.flags(c.flags), c.config))
			for flag, want := range c.want {
				assert.Equal(t, want, strings.Join(got[flag], " "), flag)
			}
		})
	}
}

func TestTheWizardsAnswersFillInWhatNoFlagSays(t *testing.T) {
	f := newFixture(t)
	answers := []Pending{
		{Answer: session.Answer{Question: "provider", Value: "echo"}},
		{Answer: session.Answer{Question: "memory", Value: "1g"}},
		{Answer: session.Answer{Question: "cpus", Value: "1"}},
	}
	request := option.Request{Options: f.flags("cpus=2")}

	draft, err := Sketch(t.Context(), f.store, f.sandbox, request, answers, func(option.Options) bool { return true })
	require.NoError(t, err)
	assert.Equal(t, "echo", draft.Plan.Settings.Route.Provider)
	assert.Equal(t, fingerprint.Limits{Memory: 1 << 30, MilliCPUs: 2000}, draft.Plan.Inputs.Limits)
}

func TestANewSandboxGetsTheDefaults(t *testing.T) {
	f := newFixture(t)
	draft := f.plan(f.flags("provider=openai model=m1"), "")

	got := printed(draft)
	assert.Regexp(t, "^basic", got["agent"][0])
	delete(got, "agent")
	assert.Equal(t, f.flags("provider=openai model=m1 api-key-env=OPENAI_API_KEY runtime=host"), got)
	assert.Empty(t, draft.Changes())

	assert.Equal(t, "engine", f.plan(f.flags("provider=echo image=alpine"), "").Plan.Place.Runtime)
	assert.NotEmpty(t, f.plan(f.flags("provider=echo runtime=engine"), "").Plan.Inputs.Image)
}

func TestARefusalNamesTheFlagAndTheReason(t *testing.T) {
	for _, c := range []struct{ flags, flag, reason string }{
		{"provider=nobody", "provider", "nobody"},
		{"endpoint=http://llm.example", "endpoint", "echo"},
		{"turn-timeout=0", "turn-timeout", "cannot be zero"},
		{"probe-timeout=soon", "probe-timeout", "not a duration"},
		{"memory=lots", "memory", "not a size"},
		{"trust-git=maybe", "trust-git", "not true or false"},
		{"workdir=", "workdir", "empty"},
		{"env=no-equals-sign", "env", "value 1 is not NAME=VALUE"},
		{"env=A=" + option.Withheld, "env", "real value"},
		{"image=alpine from=DIR", "from", "cannot be used with --image"},
		{"build-arg=A=1", "build-arg", "needs --from"},
		{"runtime=host image=alpine", "runtime", "takes no --image"},
		{"runtime-class=/bin/sh", "runtime-class", "not a name"},
		{"runtime=other", "runtime", "not auto, host, engine or cluster"},
		{"mount=DIR:/proc/x", "mount", "belongs to the sandbox"},
		{"mount=DIR:relative", "mount", "absolute"},
		{"allow=npm allow=none", "allow", "empties the list"},
		{"secret=UNSET", "secret", "not set"},
		{"secret=TOKEN env=TOKEN=1", "env", "both --env and --secret"},
		{"channel=pigeon", "channel", "pigeon"},
		{"provider=openai model=" + modelKey, "model", "looks like an API key"},
		{"provider=openai model=m1 env=A=" + modelKey, "env", "stays on the host"},
		{"provider=openai model=m1 api-key-env=OTHER_KEY api-key-command=true",
			"api-key-command", "cannot be used with"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			f := newFixture(t)
			_, err := f.try(f.flags("provider=echo "+c.flags), "")

			refusal, ok := errors.AsType[*fault.InputError](err)
			require.True(t, ok, "got %v", err)
			assert.Equal(t, c.flag, refusal.Flag)
			require.ErrorContains(t, refusal, c.reason)
			assert.NotContains(t, refusal.Error(), modelKey)
		})
	}
}

func TestABadValueInTheConfigFileIsRefusedWithItsLine(t *testing.T) {
	_, err := newFixture(t).try(nil, "provider: echo\nmemory: lots\n")

	refusal, ok := errors.AsType[*fault.ConfigError](err)
	require.True(t, ok, "got %v", err)
	assert.Equal(t, 2, refusal.Line)
}

func TestEverythingThatIsMissingIsListedAtOnce(t *testing.T) {
	f := newFixture(t)
	clear(f.env)
	_, err := f.try(f.flags("provider=openai channel=telegram"), "")

	require.True(t, fault.HasType[*fault.MissingError](err), "got %v", err)
	for _, need := range []string{"--model", "TELEGRAM_BOT_TOKEN", "OPENAI_API_KEY"} {
		assert.ErrorContains(t, err, need)
	}
}

func TestEveryOptionIsPrintedAsItCanBeParsedAgain(t *testing.T) {
	// Each line is typed loosely. Its first option is the one under test, and has to be printed as on the right.
	samples := map[string]string{
		"provider=anthropic api-key-env=OTHER_KEY":               "anthropic",
		"endpoint=https://llm.example/v1/ api-key-env=OTHER_KEY": "https://llm.example/v1",
		"model='m2'":                                         "m2",
		"api-key-env=$OTHER_KEY":                             "OTHER_KEY",
		"api-key-file=DIR/key":                               "DIR/key",
		"api-key-command=cat<DIR/key":                        "cat<DIR/key",
		"header=x-team:${TOKEN}":                             "X-Team: $TOKEN",
		"fallback=MODEL=m2,provider=openai,":                 "provider=openai,model=m2",
		"probe-timeout=90":                                   "1m30s",
		"ca-file=DIR/ca.pem":                                 "DIR/ca.pem",
		"proxy=http://proxy.test:3128":                       "http://proxy.test:3128",
		"runtime=ENGINE":                                     "engine",
		"agent=DIR/agent.yaml":                               "DIR/agent.yaml",
		"image=example.test/app:1":                           "example.test/app:1",
		"from=DIR/app":                                       "DIR/app/Dockerfile",
		"context=DIR/app/src from=DIR/app":                   "DIR/app/src",
		"target=Dev from=DIR/app":                            "dev",
		"build-arg=B=2 build-arg=A=1 from=DIR/app":           "A=1 B=2",
		"mount=DIR/app:/b:rw mount=DIR/app:/a/:ro":           "DIR/app:/a DIR/app:/b:rw",
		"package=make,jq package=jq":                         "jq make",
		"setup=b setup=a setup=b":                            "b a b",
		"skip-post-create=yes":                               "true",
		"tool=ls tool=cat tool=ls":                           "cat ls",
		"trust-git=yes":                                      "true",
		"env=B= env=A=x=y":                                   "A=x=y B=",
		"memory=1024m":                                       "1GiB",
		"memory=none":                                        "none",
		"cpus=1.50":                                          "1.5",
		"pids=100":                                           "100",
		"runtime-class=runsc":                                "runsc",
		"kube-context=arn:aws/b runtime=cluster namespace=a": "arn:aws/b",
		"namespace=team runtime=cluster":                     "team",
		"storage-class=fast.ssd runtime=cluster":             "fast.ssd",
		"storage=20Gi runtime=cluster":                       "20GiB",
		"gpu=1,0":                                            "0,1",
		"credential=$TOKEN@HTTPS://API.test:443/":            "TOKEN@api.test",
		"credential-file=GH_TOKEN=DIR/token":                 "GH_TOKEN=DIR/token",
		"credential-command=HF_TOKEN=cat<DIR/token":          "HF_TOKEN=cat<DIR/token",
		"secret=$TOKEN":                                      "TOKEN",
		"allow=EXAMPLE.test:8443":                            "example.test:8443",
		"publish=81:80,70":                                   "70:70 81:80",
		"forward=6379:[::1]:6379,5432:DB.test:5432":          "5432:db.test:5432 6379:[::1]:6379",
		"channel=telegram":                                   "telegram",
		"check=b check=a check=b":                            "b a",
		"service=b service=a service=b":                      "b a",
		"workdir=app/":                                       "/workspace/app",
		"repo=DIR/clone/web/":                                "DIR/clone/web",
		"dotfile=$HOME/app/src/ dotfile=DIR/ca.pem":          "~/app/src ~/ca.pem",
		"budget=2000000tokens/day":                           "2000000tokens/day",
		"price=m1=3.0/15":                                    "m1=3/15",
		"turn-timeout=1h":                                    "1h0m0s",
	}

	tested := map[string]bool{"snapshot": true} // It only fills a new sandbox, and is never printed.
	for line, want := range samples {
		name, _, _ := strings.Cut(line, "=")
		tested[name] = true

		t.Run(line, func(t *testing.T) {
			f := newFixture(t)
			f.writeSampleFiles()
			flags := f.flags("provider=openai model=m1")
			maps.Copy(flags, f.flags(line))

			first := f.onboard(flags)
			options := printed(first)
			assert.Equal(t, strings.ReplaceAll(want, "DIR", f.dir), strings.Join(options[name], " "))
			assert.Empty(t, f.plan(options, "").Changes(), "the printed options change the sandbox that they came from")

			f.sandbox.Row = registry.Row{Name: "demo"}
			second := f.plan(options, "")
			assert.Equal(t, options, printed(second))
			assert.Equal(t, first.Plan.Inputs.Digest(), second.Plan.Inputs.Digest())
		})
	}

	for _, o := range option.All() {
		assert.True(t, tested[o.Name], "add a sample of --%s", o.Name)
	}
}

func (f *fixture) writeSampleFiles() {
	server := httptest.NewTLSServer(nil)
	defer server.Close()

	f.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	f.write("key", modelKey)
	f.write("token", "a-token-in-a-file")
	f.write("agent.yaml", `{"format": 1, "name": "a", "version": "1", "apis": ["chat"], "turn": {"command": ["cat"]}}`)
	f.write("app/Dockerfile", "FROM scratch\n")
	f.write("app/src/main.go", "package main\n")

	// The least that git takes for a repository.
	f.env["PATH"] = os.Getenv("PATH")
	f.write("clone/.git/HEAD", "ref: refs/heads/main\n")
	for _, folder := range []string{".git/objects", ".git/refs", "web"} {
		require.NoError(f, os.MkdirAll(filepath.Join(f.dir, "clone", folder), 0o700))
	}
}

func TestChangesMaskASecretInsideAnOrdinaryValue(t *testing.T) {
	f := newFixture(t)
	f.onboard(f.flags("provider=echo secret=TOKEN"))

	draft := f.plan(f.flags("secret=none check=login:"+f.env["TOKEN"]), "")
	assert.Equal(t, "--secret was TOKEN and is now none; --check was none and is now login:[secret]",
		draft.DescribeChanges())
}
