package docker

import (
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/system"

	"berth/runtime"
)

// requestGPUs asks for devices in the way that the engine knows.
func requestGPUs(t traits, ids []string, resources *container.Resources) {
	var names []string
	for _, id := range ids {
		names = append(names, runtime.CDIKind+"="+id)
	}
	hasCDI := slices.ContainsFunc(t.DiscoveredDevices, func(d system.DeviceInfo) bool { return strings.HasPrefix(d.ID, runtime.CDIKind+"=") })
	switch {
	case len(ids) == 0:
	case t.podman():
		for _, name := range names {
			resources.Devices = append(resources.Devices, container.DeviceMapping{PathOnHost: name})
		}
	case hasCDI:
		resources.DeviceRequests = []container.DeviceRequest{{Driver: "cdi", DeviceIDs: names}}
	case ids[0] == "all":
		resources.DeviceRequests = []container.DeviceRequest{{Count: -1, Capabilities: [][]string{{"gpu"}}}}
	default:
		resources.DeviceRequests = []container.DeviceRequest{{DeviceIDs: ids, Capabilities: [][]string{{"gpu"}}}}
	}
}

// aboutGPUs goes by the text, since engines give these refusals no code.
func aboutGPUs(err error) bool {
	text := strings.ToLower(err.Error())
	return strings.Contains(text, "device driver") || strings.Contains(text, "nvidia") || strings.Contains(text, "cdi ")
}
