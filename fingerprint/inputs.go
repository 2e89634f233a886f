// Package fingerprint defines the inputs that a sandbox is created from, their
// canonical digest, and their difference field by field.
package fingerprint

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
)

// Inputs are all that cannot change without a new sandbox. Settings and results
// have types of their own, so neither can reach the digest.
//
// Every member is left out at its zero value, which must be its default: a
// member added later then changes no digest.
type Inputs struct {
	Image        string            `json:"image,omitempty"`
	Build        Build             `json:"build,omitzero"`
	Packages     []string          `json:"packages,omitempty"` // installed on top of the image or the build
	Setup        []string          `json:"setup,omitempty"`    // commands that then run as root, in order
	Agent        string            `json:"agent,omitempty"`
	AgentVersion string            `json:"agent_version,omitempty"`
	Manifest     string            `json:"manifest,omitempty"` // digest of a user's own agent
	Mounts       []Mount           `json:"mounts,omitempty"`
	Tools        []Tool            `json:"tools,omitempty"`     // sorted by name
	TrustGit     bool              `json:"trust_git,omitempty"` // git folders and tool settings in them are writable
	Env          map[string]string `json:"env,omitempty"`
	Limits       Limits            `json:"limits,omitzero"`
	GPU          GPU               `json:"gpu,omitempty"`
	RuntimeClass string            `json:"runtime_class,omitempty"` // empty is the engine's or the cluster's default
}

// AddsToImage reports whether packages or setup commands go on top of the image.
func (in Inputs) AddsToImage() bool { return len(in.Packages)+len(in.Setup) > 0 }

// A Build is an image made from a Dockerfile. It holds content and no paths, so
// moving the folder is no drift.
type Build struct {
	Dockerfile string            `json:"dockerfile,omitempty"` // digest of the file
	Context    string            `json:"context,omitempty"`    // digest of the Tree
	Args       map[string]string `json:"args,omitempty"`
	Target     string            `json:"target,omitempty"` // the stage; empty is the last
}

// IsZero reports whether nothing is built.
func (b Build) IsZero() bool {
	return b.Dockerfile == "" && b.Context == "" && len(b.Args) == 0 && b.Target == ""
}

// A Mount shows a host path inside the sandbox.
type Mount struct {
	Host     string `json:"host"`
	Guest    string `json:"guest"`
	Writable bool   `json:"writable,omitempty"`
}

func (m Mount) String() string {
	if m.Writable {
		return m.Host + ":" + m.Guest + ":rw"
	}
	return m.Host + ":" + m.Guest
}

// Limits bound a sandbox, as the user asked. Zero is the default: package limits has those
// for Memory and Pids, which Unlimited lifts, and processors have none.
type Limits struct {
	Memory    int64 `json:"memory,omitempty"` // bytes
	MilliCPUs int64 `json:"milli_cpus,omitempty"`
	Pids      int64 `json:"pids,omitempty"`
}

// Canonical returns the inputs with their mounts in order, parents first.
func (in Inputs) Canonical() Inputs {
	in.Mounts = slices.SortedFunc(slices.Values(in.Mounts), func(a, b Mount) int {
		return cmp.Or(cmp.Compare(a.Guest, b.Guest), cmp.Compare(a.String(), b.String()))
	})
	return in
}

// asStored returns the canonical inputs as a receipt gives them back: empty is
// nil, and bytes that are not UTF-8 are replaced.
func (in Inputs) asStored() Inputs {
	var stored Inputs
	data, _ := json.Marshal(in) // strings and integers always encode
	_ = json.Unmarshal(data, &stored)
	return stored.Canonical()
}

// Digest is the SHA-256 of the canonical inputs.
func (in Inputs) Digest() string {
	data, _ := json.Marshal(in.asStored())
	return Sum(data)
}

// Sum returns the digest of data, as "sha256:" and 64 digits.
func Sum(data []byte) string {
	sum := sha256.Sum256(data)
	return format(sum[:])
}

// Name returns the first digits of data's digest, to name a file or a key after it.
func Name(data string, digits int) string {
	sum := sha256.Sum256([]byte(data))
	return hex.EncodeToString(sum[:])[:digits]
}

func format(sum []byte) string { return "sha256:" + hex.EncodeToString(sum) }
