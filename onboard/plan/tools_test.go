package plan

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// install puts a program that prints a version on the user's PATH, in an installation of its own.
func (f *fixture) install(name, version string) {
	top := "kits/" + name + version
	f.write(top+"/lib/key", modelKey)
	require.NoError(f, os.Chmod(f.write(top+"/bin/"+name, "#!/bin/sh\necho "+version+"\n"), 0o700))
	f.env["PATH"] = f.dir + "/" + top + "/bin:" + f.env["PATH"]
}

func TestAToolThatWouldNotBeSafeOrWorkIsRefused(t *testing.T) {
	for flags, want := range map[string]string{
		"tool=absent":                                 "no such program on PATH",
		"tool=kit runtime=engine":                     "runs an image",
		"tool=kit image=alpine":                       "runs an image",
		"tool=kit mount=DIR/kits:/kits:rw":            "overlap",
		"tool=kit api-key-file=DIR/kits/kit1/lib/key": "could read the key",
		"tool=node agent=codex":                       "needs Node",
	} {
		f := newFixture(t)
		f.install("kit", "1")
		f.install("node", "v8.0.0")
		_, err := f.try(f.flags("provider=openai model=m1 "+flags), "")
		assert.ErrorContains(t, err, want, flags)
	}
}

func TestAToolChangesOnlyWhenItIsNamedAgain(t *testing.T) {
	f := newFixture(t)
	f.install("kit", "1")
	f.onboard(f.flags("provider=echo tool=kit"))
	recorded := f.sandbox.Row.Sandbox.Receipt
	assert.Equal(t, 2, f.sandbox.Row.LeastVersion())

	f.install("kit", "2")
	assert.Empty(t, recorded.Diff(f.plan(nil, "").Plan.Inputs))
	drift := recorded.Diff(f.plan(f.flags("tool=kit"), "").Plan.Inputs)
	require.Len(t, drift, 1)
	assert.Contains(t, drift[0].Requested, "kit in "+f.dir+"/kits/kit2/bin")
	assert.Empty(t, f.plan(f.flags("tool=none"), "").Plan.Inputs.Tools)
}

func TestOtherProgramsAreNodeAndWhatTheProjectCallsFor(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"node", "cargo", "ruby"} {
		f.install(name, "1")
	}
	f.write("app/Cargo.toml", "")
	names := func(flags string) (names []string) {
		for _, other := range f.plan(f.flags("provider=echo "+flags), "").OtherPrograms() {
			names = append(names, other.Name)
		}
		return names
	}

	assert.Equal(t, []string{"node"}, names(""))
	assert.Equal(t, []string{"node", "cargo"}, names("mount=DIR/app:/app"))
	assert.Equal(t, []string{"cargo"}, names("mount=DIR/app:/app tool=node"))
}

func TestACredentialsFileInAnEarlierToolIsRefused(t *testing.T) {
	f := newFixture(t)
	f.install("kit", "1")
	f.onboard(f.flags("provider=echo tool=kit"))
	f.write("kits/kit1/lib/token", "ghp_0123456789abcdefghij")

	_, err := f.try(f.flags("credential-file=GITHUB_TOKEN=DIR/kits/kit1/lib/token"), "")
	assert.ErrorContains(t, err, "could read the key")
}
