package docker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/docker/docker/client"

	"berth/journal/home"
)

// rootlessOption is among the security options of a rootless engine.
const rootlessOption = "name=rootless"

// completeOptions adds rootlessOption for a Podman that leaves it out, as 4.3 does. Otherwise the user inside would be
// one of the caller's subordinate ids, and could write no mount.
func (d *driver) completeOptions(ctx context.Context, t traits) error {
	// The first release took such a Podman for root's. The files of its sandboxes belong to the user that it chose.
	firstRelease := d.inherited != nil && !home.IsID(d.inherited.home)
	if !t.podman() || t.rootless() || t.atLeast(5, 0) || firstRelease {
		return nil
	}

	rootless, err := d.askIfRootless(ctx)
	if rootless {
		t.SecurityOptions = append(t.SecurityOptions, rootlessOption)
	}
	return err
}

// askIfRootless reads a member of Podman's own, which Docker's client drops from the same answer.
func (d *driver) askIfRootless(ctx context.Context) (bool, error) {
	const maxAnswer = 1 << 20
	dial := d.api.Dialer()
	transport := &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableKeepAlives: true,
	}
	address := "http://" + client.DummyHost + "/v" + d.api.ClientVersion() + "/info"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return false, err
	}

	answer, err := transport.RoundTrip(request)
	if err != nil {
		return false, d.unreachable(err)
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return false, d.unreachable(fmt.Errorf("it answered a question about itself with %s", answer.Status))
	}

	var info struct{ Rootless bool }
	if err := json.NewDecoder(io.LimitReader(answer.Body, maxAnswer)).Decode(&info); err != nil {
		return false, d.unreachable(err)
	}
	return info.Rootless, nil
}
