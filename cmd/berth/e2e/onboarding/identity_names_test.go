package onboarding

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/volume"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/ownership"
	"berth/onboard/testbed"
	"berth/runtime"
	"berth/runtime/docker"
)

const sampleToolsKey = "0123456789abcdef01234567"

// sampleLine describes a thing on an engine as the samples do, with a word in place of each part that varies.
func sampleLine(kind, name string, labels map[string]string) string {
	line := kind + " " + name
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		value := labels[key]
		if key == "berth.cache" && !slices.Contains([]string{"trial", "tools", "etc"}, value) {
			value = "PROGRAMS"
		}
		if short, ours := strings.CutPrefix(key, "berth."); ours {
			line += " " + short + "=" + value
		}
	}
	line = strings.NewReplacer(labels["berth.home"], "HOME", "demo", "NAME").Replace(line)
	for _, part := range [][2]string{{`sha256:[0-9a-f]{64}`, "DIGEST"}, {`[0-9a-f]{24}`, "KEY"}, {`[0-9a-f]{16}`, "ID"}} {
		line = regexp.MustCompile(part[0]).ReplaceAllString(line, part[1])
	}
	return line
}

// namesMadeBy uses an engine in each way that makes something there, and returns all that was made.
// fillTools stands in for the install of an agent.
func namesMadeBy(s *testbed.Site, fillTools func(homeID string)) (homeID string, lines []string) {
	ctx := s.T.Context()
	news, broken := s.Engine.Events(ctx, events.ListOptions{Filters: filters.NewArgs(
		filters.Arg("type", "container"), filters.Arg("event", "create"), filters.Arg("event", "destroy"))})
	id := s.Onboard().Sandbox.ID
	homeID = harness.RecordOf(s).Place.Home
	harness.TakeSnapshot(s, "create", "demo", "one")
	s.Run(0, "run", "--runtime", "docker", "--image", testbed.Image, "--", "true")
	s.Run(0, "stop", "demo")
	s.Try("doctor") // which starts a trial, since no sandbox runs
	fillTools(homeID)

	ours := filters.NewArgs(filters.Arg("label", "berth.home="+homeID))
	volumes, err := s.Engine.VolumeList(ctx, volume.ListOptions{Filters: ours})
	require.NoError(s.T, err)
	for _, v := range volumes.Volumes {
		lines = append(lines, sampleLine("volume", v.Name, v.Labels))
	}
	images, err := s.Engine.ImageList(ctx, image.ListOptions{Filters: ours})
	require.NoError(s.T, err)
	for _, i := range images {
		for _, tag := range i.RepoTags {
			lines = append(lines, sampleLine("image", tag, i.Labels))
		}
	}

	s.Run(0, "destroy", "demo", "--yes")
	for {
		select {
		case err := <-broken:
			require.FailNow(s.T, "the engine's events ended", "%v", err)
		case event := <-news:
			labels := event.Actor.Attributes
			if event.Action == events.ActionDestroy && labels["name"] == "berth-demo-"+id {
				slices.Sort(lines)
				return homeID, slices.Compact(lines)
			}
			if labels["berth.home"] == homeID {
				lines = append(lines, sampleLine("container", labels["name"], labels))
			}
		}
	}
}

// requireSampled ignores the volume for /etc/hosts where there is none: the first release made none on Docker 28.
func requireSampled(t *testing.T, version string, lines []string) {
	const etc = "volume berth-HOME.etc cache=etc home=HOME"
	sample := strings.Split(strings.TrimSpace(harness.ContentOf(t, testbed.Root()+"/testdata/formats/"+version+"/engine-names.txt")), "\n")
	require.Equal(t, slices.DeleteFunc(sample, func(line string) bool {
		return strings.HasPrefix(line, "#") || line == etc && !slices.Contains(lines, etc)
	}), lines)
}

func driverOf(s *testbed.Site, homeID string) runtime.Driver {
	return docker.New(runtime.Engine{Host: s.Engine.Host}, homeID, "", s.Binary, func(string) string { return s.Dir })
}

func TestTheNamesOnAnEngineAreTheSampled(t *testing.T) {
	t.Parallel()
	t.Run("today", func(t *testing.T) {
		t.Parallel()
		s := testbed.NewSite(t, testbed.OnDocker)
		homeID, lines := namesMadeBy(s, func(homeID string) {
			driver := driverOf(s, homeID)
			spec := runtime.Spec{Image: harness.RecordOf(s).Sandbox.Results.ImageDigest, Tools: sampleToolsKey, FillTools: true}
			installer, err := driver.Throwaway(t.Context(), spec)
			require.NoError(t, err)
			require.NoError(t, installer.Close())
			require.NoError(t, driver.SealTools(t.Context(), sampleToolsKey))
		})
		require.Equal(t, s.Home.ID(), homeID)
		requireSampled(t, "v2", lines)
	})

	t.Run("the release", func(t *testing.T) {
		t.Parallel()
		s := testbed.NewSite(t, testbed.OnDocker)
		// A real install would need Node and a registry, so these two are made here, as the release made them.
		homeID, lines := namesMadeBy(s.Released(), func(homeID string) {
			for _, suffix := range []string{"", ".complete"} {
				_, err := s.Engine.VolumeCreate(t.Context(), volume.CreateOptions{
					Name:   "berth-" + homeID + ".tools-" + sampleToolsKey + suffix,
					Labels: map[string]string{"berth.home": homeID, "berth.cache": "tools"}})
				require.NoError(t, err)
			}
		})
		require.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte(s.Home.Dir())))[:12], homeID)
		requireSampled(t, "v1", lines)

		// Today's driver uses what the release has cached, and never takes it for its own to remove.
		driver := docker.Inherit(driverOf(s, harness.GiveIdentity(s)), homeID, ownership.Proofs{Home: s.Home}, false)
		installed, err := driver.HasTools(t.Context(), sampleToolsKey)
		require.NoError(t, err)
		require.True(t, installed)
		unused, err := driver.UnusedCaches(t.Context())
		require.NoError(t, err)
		require.Empty(t, unused)
	})
}
