package state

import (
	"slices"

	"berth/journal/home"
	"berth/onboard/fault"
	"berth/onboard/gateway/masking"
	"berth/onboard/internal/session"
)

// A Keyring is the secret store as a run sees it: what is stored, and what the
// plan has read and will store only if the run goes ahead.
type Keyring struct {
	home   home.Home
	name   string
	stored []home.SecretID
	known  map[home.SecretID]home.Secret
	fresh  []home.SecretID
}

// NewKeyring returns the keyring of a sandbox.
func NewKeyring(h home.Home, s Sandbox) *Keyring {
	return &Keyring{home: h, name: s.Row.Name, stored: s.SecretIDs(), known: map[home.SecretID]home.Secret{}}
}

// SecretIDs lists those that the row or the unfinished session names.
func (s Sandbox) SecretIDs() []home.SecretID {
	ids := slices.Concat(s.Row.Secrets(), s.RecordedPlan().Secrets())
	for _, a := range s.Answers() {
		if a.Secret != "" {
			ids = append(ids, a.Secret)
		}
	}
	return ids
}

// Read returns a secret, whether it is stored or was only added.
func (k *Keyring) Read(id home.SecretID) (home.Secret, error) {
	if secret, ok := k.known[id]; ok {
		return secret, nil
	}
	secret, err := k.home.ReadSecret(id)
	if err == nil {
		k.known[id] = secret
	}
	return secret, err
}

// Add returns the id for a secret. One that is stored already keeps its id, so
// that reading the same key again changes nothing.
func (k *Keyring) Add(secret home.Secret) home.SecretID {
	if secret.IsZero() {
		return ""
	}
	for _, id := range slices.Concat(k.stored, k.fresh) {
		if old, err := k.Read(id); err == nil && old.Reveal() == secret.Reveal() {
			return id
		}
	}
	id := home.NewSecretID(k.name)
	k.known[id], k.fresh = secret, append(k.fresh, id)
	return id
}

// Unstored returns those of ids that are not on disk yet.
func (k *Keyring) Unstored(ids []home.SecretID) []home.SecretID {
	return slices.DeleteFunc(slices.Clone(k.fresh), func(id home.SecretID) bool { return !slices.Contains(ids, id) })
}

// Write stores secrets that were added.
func (k *Keyring) Write(ids []home.SecretID) error {
	for _, id := range ids {
		if err := k.home.WriteSecret(id, k.known[id]); err != nil {
			return err
		}
	}
	return nil
}

// Redact is the last line of defence: no error is meant to hold a secret of the plans.
func (k *Keyring) Redact(f *fault.Failure, plans ...session.Plan) {
	known := func(id home.SecretID) (home.Secret, error) {
		if secret, ok := k.known[id]; ok {
			return secret, nil
		}
		return k.home.ReadSecret(id)
	}

	for _, plan := range plans {
		all := masking.All(plan.Settings, plan.Channels, known)
		f.Message, f.Cause = all.Text(f.Message), all.Text(f.Cause)

		// A short --secret can be a word of a command by chance, which would then not run.
		long := masking.Keys(plan.Settings, plan.Channels, known)
		for _, id := range plan.Settings.Handed {
			secret, _ := known(id)
			long.AddKey(secret.Reveal())
		}
		for remedy := &f.Remedy; remedy != nil; remedy = remedy.Or {
			for i, word := range remedy.Command {
				remedy.Command[i] = long.Text(word)
			}
		}
	}
}
