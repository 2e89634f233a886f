// Package inference knows the providers, and proves a route with a real completion.
package inference

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"berth/onboard/internal/typo"
	"berth/registry"
)

//go:embed providers.json
var providersJSON []byte

// A Provider is a kind of endpoint. All that sets one apart is here, as data.
type Provider struct {
	Name         string         `json:"name"`
	Title        string         `json:"title"`
	Endpoint     string         `json:"endpoint"`      // the default, if it has one
	KeyVariables []string       `json:"key_variables"` // a provider that has these needs a key
	APIs         []registry.API `json:"apis"`          // those worth trying, its own first
	Poorer       []registry.API `json:"poorer"`        // those that do less than its own
	Local        bool           `json:"local"`         // a server that people run themselves
	Echo         bool           `json:"echo"`
	NoBearer     bool           `json:"no_bearer"`    // its Messages API takes x-api-key alone
	Digests      string         `json:"digests"`      // the path that lists its models' digests
	Contexts     []string       `json:"contexts"`     // the paths that may tell a model's context size
	Details      string         `json:"details"`      // the path that tells whether a model takes pictures
	MoreContext  string         `json:"more_context"` // how to give a model {tokens} of context
	OwnPaths     []string       `json:"own_paths"`    // paths of its native API, which people paste
	Server       string         `json:"server"`       // the program that can serve a model file

	// Download is the command that fetches the model whose name follows it.
	Download []string `json:"download"`
	// Example shows the endpoint of a provider that has one for each customer or region.
	Example string `json:"example"`
	// Regional is the endpoint that the name of a {region} stands for.
	Regional string `json:"regional"`
	// Bases are the paths under which a bare host may have its API, besides /v1.
	Bases []string `json:"bases"`
	// ToolsAPI is the API on which all its reasoning models take tools.
	ToolsAPI registry.API `json:"tools_api"`
	// Quirks are the changes that each API's requests need, whatever the model.
	Quirks map[registry.API][]registry.Quirk `json:"quirks"`
}

// Providers returns every provider.
func Providers() []Provider { return slices.Clone(providers()) }

var providers = sync.OnceValue(func() (all []Provider) {
	if err := json.Unmarshal(providersJSON, &all); err != nil {
		panic(err) // the file is embedded
	}
	return all
})

// ProviderNames returns the names of all providers.
func ProviderNames() (names []string) {
	for _, p := range Providers() {
		names = append(names, p.Name)
	}
	return names
}

// LookUp returns a provider by its name, however that is capitalised or punctuated.
func LookUp(name string) (Provider, error) {
	bare := strings.NewReplacer("-", "", "_", "", ".", "", " ", "")
	for _, p := range Providers() {
		if strings.EqualFold(bare.Replace(p.Name), bare.Replace(name)) {
			return p, nil
		}
	}
	if near := typo.Near(name, ProviderNames()); len(near) > 0 {
		return Provider{}, fmt.Errorf("no such provider: did you mean %s?", near[0])
	}
	return Provider{}, fmt.Errorf("no such provider: choose one of %s", strings.Join(ProviderNames(), ", "))
}
