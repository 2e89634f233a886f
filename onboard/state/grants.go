package state

import (
	"slices"

	"berth/onboard/messaging"
	"berth/onboard/policy"
	"berth/registry"
)

// Pairings returns the users who have paired with a name's bots.
func (store Store) Pairings(name string) messaging.Grants {
	return messaging.OpenGrants(store.Home.Chat(name))
}

// EgressGrants returns the egress rules that `berth policy` has changed for a name.
func (store Store) EgressGrants(name string) policy.Grants {
	return policy.OpenGrants(store.Home.Policy(name))
}

// RulesInForce is an --allow as the grants have changed it.
func (store Store) RulesInForce(name string, allow []string) ([]string, error) {
	rulings, err := store.EgressGrants(name).Read()
	return Spell(rulings.InForce(allow)), err
}

// SettingsInForce returns a row's settings with its rules as they are now. Damaged grants allow nothing.
func (store Store) SettingsInForce(row registry.Row) registry.Settings {
	settings := row.Settings
	allow, err := store.RulesInForce(row.Name, settings.Allow)
	settings.Allow = allow
	if err != nil {
		settings.Allow = nil
	}
	return settings
}

// AllowSetting is the --allow that counts now: the published one, or else that of a first onboarding.
func (s Sandbox) AllowSetting() []string {
	if s.Row.HasSandbox() {
		return s.Row.Settings.Allow
	}
	return s.RecordedPlan().Settings.Allow
}

// EveryAllow adds the rules that an unfinished change would bring.
func (s Sandbox) EveryAllow() []string {
	return slices.Concat(s.AllowSetting(), s.RecordedPlan().Settings.Allow)
}

// Spell returns rules as text.
func Spell(rules []policy.Rule) (words []string) {
	for _, rule := range rules {
		words = append(words, string(rule))
	}
	return words
}
