// Package masking knows which of a sandbox's settings are secret, and builds the maskers for them.
package masking

import (
	"maps"
	"slices"

	"berth/journal/mask"
	"berth/onboard/inference"
	"berth/onboard/internal/outbound"
	"berth/registry"
)

// Keys returns a masker for what must stay on the host: the routes' keys and headers, the bots' tokens and the
// credentials. One that cannot be read is left out, since nothing can use it either.
func Keys(settings registry.Settings, channels registry.Channels, read outbound.Secrets) *mask.Masker {
	keys := new(mask.Masker)
	for _, id := range channels.Secrets() {
		token, _ := read(id)
		keys.AddKey(token.Reveal())
	}
	for _, c := range settings.Credentials {
		value, _ := read(c.Value)
		keys.AddKey(value.Reveal())
	}
	for _, route := range settings.Routes() {
		for _, id := range route.Keys() {
			key, _ := read(id)
			inference.MaskHeader(keys, key)
		}
	}
	return keys
}

// All is Keys with the proxies' logins and the values of --secret too.
func All(settings registry.Settings, channels registry.Channels, read outbound.Secrets) *mask.Masker {
	all := Keys(settings, channels, read)
	outbound.MaskLogins(all, settings.Network, read)
	for _, id := range settings.Handed {
		secret, _ := read(id)
		all.AddSecret(secret.Reveal())
	}
	return all
}

// Error masks secrets in an error that quotes an agent, whose text is shown and logged.
func Error(err error, settings registry.Settings, read outbound.Secrets) error {
	if err == nil {
		return nil
	}
	return All(settings, nil, read).Error(err)
}

// ExposedKeys returns the variables of --secret whose value holds the model's key or a bot's token.
func ExposedKeys(settings registry.Settings, channels registry.Channels, read outbound.Secrets) (names []string) {
	if len(settings.Handed) == 0 {
		return nil
	}

	keys := Keys(settings, channels, read)
	for _, name := range slices.Sorted(maps.Keys(settings.Handed)) {
		if secret, _ := read(settings.Handed[name]); keys.Holds(secret.Reveal()) {
			names = append(names, name)
		}
	}
	return names
}

// WithoutExposed returns the settings without the variables of ExposedKeys, which an earlier Berth may have recorded.
func WithoutExposed(settings registry.Settings, channels registry.Channels, read outbound.Secrets) registry.Settings {
	settings.Handed = maps.Clone(settings.Handed)
	for _, name := range ExposedKeys(settings, channels, read) {
		delete(settings.Handed, name)
	}
	return settings
}
