package docker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/docker/docker/api/types/system"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/runtime"
)

// The members are those of a real Podman 4.3.
func TestPodman4IsKnownAsRootlessByItsOwnMember(t *testing.T) {
	for name, c := range map[string]struct {
		says      bool
		earlierID string
		want      bool
	}{
		"rootless":                       {says: true, want: true},
		"root's":                         {},
		"a sandbox of a copied folder":   {says: true, earlierID: "0123456789abcdef", want: true},
		"a sandbox of the first release": {says: true, earlierID: "0123456789ab"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"ServerVersion":"4.3.1","SecurityOptions":["name=apparmor"],"Rootless":%t}`, c.says)
		}))
		t.Cleanup(server.Close)
		d := New(runtime.Engine{Host: "tcp://" + server.Listener.Addr().String()}, "", "", "", nil).(*driver)
		if c.earlierID != "" {
			Inherit(d, c.earlierID, nil, false)
		}

		described, err := d.describe(t.Context())
		require.NoError(t, err)
		assert.Equal(t, c.want, described.rootless(), name)
	}
}

func TestOnlyRootlessPodmanIsAskedForTheOOMScoreOfAUsersService(t *testing.T) {
	rootless := []string{rootlessOption}
	for info, want := range map[*system.Info]int{
		{SecurityOptions: rootless}:                            200,
		{SecurityOptions: rootless, InitBinary: "docker-init"}: 0,
		{}: 0,
	} {
		_, host := (&driver{}).configure(traits{info}, runtime.Spec{}, "image")
		assert.Equal(t, want, host.OomScoreAdj)
	}
}
