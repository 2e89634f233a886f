package option

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"berth/registry"
	"berth/runtime/link"
)

const maxPorts = 64

// parsePorts reads the values of --publish, each of which may be a list with commas. It sorts them by host port.
func parsePorts(values []string) (ports []registry.Port, _ error) {
	for _, value := range values {
		for text := range strings.SplitSeq(strings.Trim(value, ", "), ",") {
			port, err := parsePort(text)
			if err != nil {
				return nil, fmt.Errorf("%.100q: %w", text, err)
			}

			i := slices.IndexFunc(ports, func(other registry.Port) bool { return other.Host == port.Host })
			switch {
			case i >= 0 && ports[i] != port:
				return nil, fmt.Errorf("%.100q: host port %d is already forwarded to port %d",
					text, port.Host, ports[i].Guest)
			case i < 0 && len(ports) == maxPorts:
				return nil, fmt.Errorf("there are more ports than the limit of %d", maxPorts)
			case i < 0:
				ports = append(ports, port)
			}
		}
	}

	slices.SortFunc(ports, func(a, b registry.Port) int { return cmp.Compare(a.Host, b.Host) })
	return ports, nil
}

// parsePort reads [HOST_PORT:]PORT, with the address and the protocol that Docker's users put around it.
func parsePort(text string) (registry.Port, error) {
	text = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/tcp")
	for _, address := range []string{"127.0.0.1:", "localhost:", "[::1]:"} {
		text = strings.TrimPrefix(text, address)
	}
	parts := strings.Split(text, ":")
	host, hostErr := strconv.ParseUint(parts[0], 10, 16)
	sandbox, sandboxErr := strconv.ParseUint(parts[len(parts)-1], 10, 16)

	switch {
	case strings.HasSuffix(text, "/udp") || strings.HasSuffix(text, "/sctp"):
		return registry.Port{}, errors.New("only TCP ports can be forwarded")
	case len(parts) > 2 || len(parts) == 2 && strings.ContainsAny(parts[0], ".*"):
		return registry.Port{}, errors.New(
			"ports are forwarded only on this machine's loopback (localhost); leave the address out")
	case hostErr != nil || sandboxErr != nil || host == 0 || sandbox == 0:
		return registry.Port{}, errors.New("not [HOST_PORT:]PORT, each one number from 1 to 65535, such as 8080:80")
	case link.IsOwnPort(int(sandbox)):
		return registry.Port{}, fmt.Errorf("port %d in the sandbox is Berth's own, and would let every program on "+
			"this machine use the sandbox's model and network rules: choose another port", sandbox)
	}
	return registry.Port{Host: int(host), Guest: int(sandbox)}, nil
}
