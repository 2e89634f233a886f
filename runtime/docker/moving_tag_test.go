package docker_test

import (
	"net/http"
	"net/http/httptest"
	"path"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/testbed"
	"berth/runtime"
)

// The words are those of Docker 28 with containerd's image store.
func TestATagThatAnotherRunIsMovingIsWaitedFor(t *testing.T) {
	t.Parallel()
	var homeID atomic.Value
	var commits, creates atomic.Int32
	engine := relay(testbed.Docker(t))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tag, name := "localhost/berth-cache:"+homeID.Load().(string)+"-0123", r.URL.Query().Get("name")
		switch {
		case path.Base(r.URL.Path) == "commit" && commits.Add(1) == 1:
			http.Error(w, "failed to create an image "+tag+" after deleting the existing one", http.StatusInternalServerError)
		case name != "" && path.Ext(name) != ".helper" && creates.Add(1) == 1:
			http.Error(w, "No such image: "+tag, http.StatusNotFound)
		default:
			engine.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	r := newRig(t, runtime.Engine{Host: "tcp://" + server.Listener.Addr().String()})
	homeID.Store(r.homeID)

	require.NoError(t, r.prepare(named(testbed.Image)))
	require.NoError(t, r.Create(t.Context(), r.spec))
	assert.EqualValues(t, 2, commits.Load())
	assert.EqualValues(t, 2, creates.Load())
}
