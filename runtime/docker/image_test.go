package docker_test

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/volume"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/fingerprint"
	"berth/onboard/testbed"
	"berth/runtime"
)

func (r *rig) logIn(image string) {
	address, _, _ := strings.Cut(image, "/")
	write(r.T, r.dir+"/.docker/config.json", fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`,
		address, base64.StdEncoding.EncodeToString([]byte(testbed.RegistryUser+":"+testbed.RegistryPassword))))
}

func TestAPullUsesTheUsersLoginAndShowsProgress(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		name := testbed.Registry(t)
		assert.Contains(t, refusal(t, runtime.PullFailed, r.prepare(named(name))).Fix, "docker login")
		r.logIn(name)
		require.Regexp(t, "unknown|not found", refusal(t, runtime.PullFailed, r.prepare(named(name+"-not"))).Error())

		require.NoError(t, r.prepare(named(name)))
		require.NotEmpty(t, r.progress)
		last := r.progress[len(r.progress)-1]
		assert.Equal(t, runtime.Progress{Message: "pulling " + name, Current: last.Total, Total: last.Total}, last)
		assert.True(t, r.podman || last.Total > 0, "Docker always gives a size")
		assert.Equal(t, "agent", r.sh("id -un"))

		require.NoError(t, r.prepare(named(name)))
		assert.Empty(t, r.progress, "it is pulled once")
	})
}

func TestACredentialHelperGivesTheLoginOrIsNamedInTheError(t *testing.T) {
	r, name := newRig(t, runtime.Engine{Host: testbed.Docker(t).Host}), testbed.Registry(t)
	t.Setenv("PATH", r.dir+":"+testbed.SearchPath())
	write(t, r.dir+"/.docker/config.json", `{"credsStore":"test"}`)
	write(t, r.dir+"/docker-credential-test", "#!/bin/sh\necho the keyring is locked; exit 1")
	assert.Regexp(t, "credential helper in .*config.json.*the keyring is locked",
		refusal(t, runtime.PullFailed, r.prepare(named(name))).Error())

	write(t, r.dir+"/docker-credential-test", fmt.Sprintf("#!/bin/sh\necho '{\"Username\":%q,\"Secret\":%q}'",
		testbed.RegistryUser, testbed.RegistryPassword))
	assert.NoError(t, r.prepare(named(name)))
}

// built asks for a Dockerfile that lies outside its context.
func (r *rig) built(dockerfile string, args map[string]string) runtime.ImageRequest {
	write(r.T, r.dir+"/context/kept", "kept")
	source := fingerprint.Source{Dockerfile: write(r.T, r.dir+"/Dockerfile", dockerfile), Context: r.dir + "/context"}
	tree, err := source.Scan(r.Context(), r.dir+"/state", nil, fingerprint.Everything(), nil)
	require.NoError(r, err)
	return runtime.ImageRequest{
		Inputs: fingerprint.Inputs{Build: fingerprint.Build{Args: args}},
		Source: source,
		Tree:   tree,
		Needs:  []string{"/bin/sh"},
	}
}

func TestABuildGetsItsArgumentsItsContextAndTheUsersLogins(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		base := testbed.Registry(t)
		r.logIn(base)
		write(t, r.dir+"/context/.dockerignore", "ignored\n.dockerignore\n")
		write(t, r.dir+"/context/ignored", "")
		want := r.built("FROM "+base+"\nARG WORD\nENV SAID=$WORD\nCOPY . /app/\nUSER 7\nWORKDIR "+
			"/nowhere\nENTRYPOINT [\"false\"]\nCMD [\"x\"]\n", map[string]string{"WORD": "hello"})
		require.NoError(t, r.prepare(want))
		assert.Contains(t, fmt.Sprint(r.progress), "COPY . /app/")
		assert.Equal(t, "hello agent kept", r.sh("echo $SAID $(id -un) $(ls -A /app)"))

		want.Prefer, want.Tree = r.spec.Image, nil
		require.NoError(t, r.prepare(want))
		assert.Equal(t, want.Prefer, r.spec.Image)
		assert.Empty(t, r.progress, "the earlier image is used")
	})
}

func TestAFailedBuildNamesItsContextAndLeavesNoContainer(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		failed := refusal(t, runtime.BuildFailed, r.prepare(r.built("FROM "+testbed.Image+"\nCOPY missing /\n", nil)))
		require.ErrorContains(t, failed, r.dir+"/context")
		assert.Contains(t, failed.Fix, "--context")
		if r.podman {
			return // it would make a network for a RUN
		}
		failed = refusal(t, runtime.BuildFailed, r.prepare(r.built("FROM "+testbed.Image+"\nRUN echo why-"+r.homeID+
			" | tr w W; exit 3\n", nil)))
		require.ErrorContains(t, failed, "Why-"+r.homeID, "the step's last words")
		all, err := r.engine.ContainerList(t.Context(), container.ListOptions{All: true})
		require.NoError(t, err)
		assert.False(t, slices.ContainsFunc(all, func(c container.Summary) bool {
			return strings.Contains(c.Command, r.homeID)
		}))
	})
}

func TestAnImageWithNoShellIsRefusedOnlyWhereOneIsNeeded(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		var layer bytes.Buffer
		archive := tar.NewWriter(&layer)
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: r.homeID}))
		require.NoError(t, archive.Close())
		want := named("localhost/bare:" + r.homeID)
		require.NoError(t, r.engine.Import(want.Inputs.Image, layer.Bytes()))
		require.ErrorContains(t, refusal(t, runtime.ImageLacks, r.prepare(want)), "/bin/sh")
		assert.Empty(t, r.engine.Containers(t, "berth.home="+r.homeID))

		want.Needs = nil
		require.NoError(t, r.prepare(want))
		assert.Equal(t, "berth: sh: command not found", r.sh(""))
	})
}

func (r *rig) caches() []image.Summary {
	found, err := r.engine.ImageList(r.Context(), image.ListOptions{
		Filters: filters.NewArgs(filters.Arg("label", "berth.home="+r.homeID)),
	})
	require.NoError(r, err)
	return found
}

func TestACacheIsFilledOnceAndBelongsToNoName(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		require.NoError(t, r.prepare(named(testbed.Image)))
		first := r.caches()
		require.Len(t, first, 1)
		delete(first[0].Labels, "io.buildah.version")
		assert.Equal(t, map[string]string{
			"berth.home": r.homeID, "berth.cache": "/bin/sh", "berth.owner": "-", "berth.id": "-",
		}, first[0].Labels)
		require.NoError(t, r.prepare(named(testbed.Image)))
		second := r.caches()
		require.Len(t, second, 1)
		assert.Equal(t, first[0].ID, second[0].ID)

		volumes, err := r.engine.VolumeList(t.Context(), volume.ListOptions{
			Filters: filters.NewArgs(filters.Arg("label", "berth.home="+r.homeID)),
		})
		require.NoError(t, err)
		for _, v := range volumes.Volumes {
			assert.NotContains(t, v.Labels, "berth.name")
		}
	})
}
