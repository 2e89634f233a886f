package registry

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"berth/fingerprint"
	"berth/journal/home"
)

// Settings are all that can change while a sandbox runs. None is fingerprinted.
type Settings struct {
	Route        Route              `json:"route"`
	Network      Network            `json:"network,omitzero"`
	Source       fingerprint.Source `json:"source,omitzero"`
	CDIDirs      []string           `json:"cdi_dirs,omitempty"`
	Workdir      string             `json:"workdir,omitempty"`
	ProbeTimeout Duration           `json:"probe_timeout,omitempty"`
	TurnTimeout  Duration           `json:"turn_timeout,omitempty"`
}

// Digest tells one set of settings from another.
func (s Settings) Digest() string {
	data, _ := json.Marshal(s) // plain data always encodes
	return fingerprint.Sum(data)
}

// Secrets lists the secrets that the settings name.
func (s Settings) Secrets() []home.SecretID {
	ids := []home.SecretID{s.Route.Key, s.Route.KeySource.Command, s.Network.HTTPProxy, s.Network.HTTPSProxy, s.Network.CA}
	return slices.DeleteFunc(ids, func(id home.SecretID) bool { return id == "" })
}

// Network is how the host reaches the outside. A proxy's URL may hold a
// password, so it is kept as a secret.
type Network struct {
	HTTPProxy  home.SecretID `json:"http_proxy,omitempty"`
	HTTPSProxy home.SecretID `json:"https_proxy,omitempty"`
	NoProxy    string        `json:"no_proxy,omitempty"`
	CAFile     string        `json:"ca_file,omitempty"`
	CA         home.SecretID `json:"ca,omitempty"` // the file's content when it was named
}

// A Duration is stored as text, such as "3m0s".
type Duration time.Duration

// Or returns the duration, or fallback if none is set.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d <= 0 {
		return fallback
	}
	return time.Duration(d)
}

// MarshalText returns the duration as time.Duration prints it.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// A Claim is something that two sandboxes cannot share, in words.
type Claim string

// PortClaim is the claim on a port of this machine.
func PortClaim(port int) Claim { return Claim(fmt.Sprint("host port ", port)) }

func (s Settings) claims() (claims []Claim) {
	if s.Route.Server().ID != "" {
		claims = append(claims, PortClaim(s.Route.Local.GatewayPort))
	}
	return claims
}
