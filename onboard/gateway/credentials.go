package gateway

import (
	"context"
	"fmt"

	"berth/journal/home"
	"berth/onboard/credential"
	"berth/registry"
)

// tokensOf reads the credentials' values. One that is lost fails only the requests that need it.
func (g *gateway) tokensOf(all registry.CredentialList) (tokens []credential.Token) {
	for _, c := range all {
		value, err := g.home.ReadSecret(c.Value)
		if err != nil {
			g.log.Error("credential not read", "variable", c.Variable, "error", err)
			// The sandbox is shown this error, and has no use for the host's paths.
			err = fmt.Errorf("it cannot be read; run on the host: berth doctor %s", g.ref.Name)
		}
		tokens = append(tokens, credential.Token{Variable: c.Variable, Hosts: credential.Targets(c),
			Value: func(context.Context) (home.Secret, error) { return value, err }})
	}
	return tokens
}
