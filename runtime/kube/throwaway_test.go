package kube

import (
	"context"
	"io"
	"net/http"
	goruntime "runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal/home"
	"berth/onboard/testbed"
	"berth/runtime"
	"berth/runtime/kube/api"
	"berth/runtime/toolpack"
)

func driverIn(t *testing.T, n *testbed.Namespace) *driver {
	return New(runtime.Cluster(n.Target()), runtime.Storage{}, home.NewID(), testbed.Binary(t), t.TempDir()).(*driver)
}

// launchThrowaway makes a throwaway's pod, which no kubelet will run.
func launchThrowaway(t *testing.T, d *driver, spec runtime.Spec) (api.Pod, *lease) {
	spec.Image = testbed.Image
	pod, err := d.throwawayPod(t.Context(), spec)
	require.NoError(t, err)
	held, err := d.launch(t.Context(), pod)
	require.NoError(t, err)
	t.Cleanup(held.stopRenewing)
	return pod, held
}

func TestTheClusterRemovesAPodOnlyOnceItsLeaseIsNoLongerRenewed(t *testing.T) {
	n := testbed.NewNamespace(t) // Not in parallel, since the controllers act on every namespace.
	n.RunControllers("job", "ttl-after-finished", "garbagecollector")
	d := driverIn(t, n)
	d.leaseTerm = 8 * time.Second

	kept, _ := launchThrowaway(t, d, runtime.Spec{})
	abandoned, lapsing := launchThrowaway(t, d, runtime.Spec{})
	lapsing.stopRenewing() // as when Berth is killed

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	_, err := d.api.Pods().Await(ctx, abandoned.Name, func(pod *api.Pod) (bool, error) { return pod == nil, nil })
	require.NoError(t, err)

	left, err := d.api.Pods().List(ctx, api.Selector{})
	require.NoError(t, err)
	require.Len(t, left, 1, "the older pod stays, and no Job makes one")
	assert.Equal(t, kept.Name, left[0].Name)
	jobs := string(n.Admin(http.MethodGet, n.Path("batch/jobs"), ""))
	assert.NotContains(t, jobs, abandoned.Name)
	assert.Contains(t, jobs, kept.Name)
	assert.NotContains(t, jobs, "DeadlineExceeded")
}

func TestEveryKindOfThrowawayIsAdmitted(t *testing.T) {
	t.Parallel()
	d := driverIn(t, testbed.NewNamespace(t))
	for _, spec := range []runtime.Spec{
		{FilesOf: "demo"},
		{FilesOf: "demo", RunCommands: true},
		{Tools: home.NewID(), FillTools: true},
		{
			Folders: []string{runtime.Workspace, "/tests", "/logs"},
			Aliases: map[string]string{"/app": runtime.Workspace, "/solution": "/tmp/solution"},
		},
	} {
		pod, held := launchThrowaway(t, d, spec)
		held.release(t.Context())
		_, err := d.api.Pods().Get(t.Context(), pod.Name)
		require.ErrorIs(t, err, api.NotFound)
	}
}

func TestAThrowawayFollowsItsFilesToTheirNodeUnlessThatIsLost(t *testing.T) {
	t.Parallel()
	n := testbed.NewNamespace(t)
	d, spec := driverIn(t, n), runtime.Spec{Image: testbed.Image, FilesOf: "demo"}

	first, _ := launchThrowaway(t, d, spec)
	assert.Empty(t, first.Spec.NodeName)
	n.Schedule(first.Name, "far")
	second, err := d.throwawayPod(t.Context(), spec)
	require.NoError(t, err)
	assert.Equal(t, "far", second.Spec.NodeName)

	n.SetStatus("pods", first.Name,
		`{"conditions":[{"type":"Ready","status":"False"},{"type":"ContainersReady","status":"True"}]}`)
	_, err = d.throwawayPod(t.Context(), spec)
	require.ErrorIs(t, err, runtime.NodeLost)
}

func TestAThrowawaysEndIsWhatItsNodeReports(t *testing.T) {
	t.Parallel()
	n := testbed.NewNamespace(t)
	d := driverIn(t, n)

	pod, _ := launchThrowaway(t, d, runtime.Spec{})
	n.Schedule(pod.Name, "near")
	n.SetStatus("pods", pod.Name, `{"containerStatuses":[{"name":"sandbox","image":"a","imageID":"a","ready":false,
		"restartCount":0,"state":{"terminated":{"exitCode":137,"reason":"OOMKilled","message":"oh\n"}}}]}`)
	ending, err := d.endPod(t.Context(), pod.Name)
	require.NoError(t, err)
	assert.Equal(t, runtime.Ending{OutOfMemory: true, LastWords: "oh"}, ending)

	pod, _ = launchThrowaway(t, d, runtime.Spec{})
	n.Schedule(pod.Name, "silent")
	d.stuckTimeout = 2 * time.Second
	_, err = d.endPod(t.Context(), pod.Name)
	require.ErrorIs(t, err, runtime.NodeLost)
}

func TestToolsKeepASandboxToTheirArchitectureAndStayWhileItExists(t *testing.T) {
	t.Parallel()
	d, key := driverIn(t, testbed.NewNamespace(t)), home.NewID()
	spec := runtime.Spec{Ref: runtime.Ref{Name: "demo", ID: home.NewID()}, Image: testbed.Image, Tools: key}
	unused := func() []runtime.Cache {
		caches, err := d.UnusedCaches(t.Context())
		require.NoError(t, err)
		return caches
	}

	require.NoError(t, d.tools.Save(key, func(w io.Writer) error { return toolpack.Pack(w, t.TempDir()) }))
	require.ErrorIs(t, d.Create(t.Context(), spec), errToolsGone)
	require.NoError(t, d.SealTools(t.Context(), key))
	assert.Equal(t, []runtime.Cache{{Kind: runtime.ToolsCache, Name: key}}, unused())

	require.NoError(t, d.Create(t.Context(), spec))
	assert.Empty(t, unused())
	set, err := d.api.StatefulSets().Get(t.Context(), setName(spec.Ref))
	require.NoError(t, err)
	assert.Equal(t, goruntime.GOARCH, set.Spec.Template.Spec.NodeSelector["kubernetes.io/arch"])
}

func TestAThrowawaysFoldersAreMadeByItsUser(t *testing.T) {
	t.Parallel()
	pod, err := driverIn(t, testbed.NewNamespace(t)).throwawayPod(t.Context(), runtime.Spec{
		Image: testbed.Image, Folders: []string{"/tests"}, Aliases: map[string]string{"/solution": "/tmp/solution"},
	})
	require.NoError(t, err)
	furnish := pod.Spec.InitContainers[0]
	assert.Contains(t, furnish.Env, api.EnvVar{Name: "OWN_FOLDERS", Value: " /.berth/volumes/2/solution /.berth/volumes/3/own"})
	assert.Contains(t, furnish.VolumeMounts, api.VolumeMount{Name: "folder-0", MountPath: "/.berth/volumes/3"})
	assert.Contains(t, pod.Spec.Containers[0].VolumeMounts, api.VolumeMount{Name: "folder-0", SubPath: "own", MountPath: "/tests"})
}

func TestAnAliasHidesNothingThatASandboxNeeds(t *testing.T) {
	for _, dir := range []string{"/app", "/usr/src/app", "/testbed", "/home/user/work", "/var/www"} {
		assert.True(t, canBeCovered(dir), dir)
	}
	for _, dir := range []string{"", "app", "/app/../.berth", "/.berth", "/etc", "/usr", "/home", "/tmp/a", "/workspace/a"} {
		assert.False(t, canBeCovered(dir), dir)
	}
}
