package runtime

import (
	"strings"

	"github.com/distribution/reference"
)

// DefaultImage is for an engine when neither an image nor a Dockerfile is named.
const DefaultImage = "alpine:3.22"

// ParseImage returns an image reference in its shortest spelling, tag included.
func ParseImage(text string) (string, error) {
	named, err := reference.ParseNormalizedNamed(text)
	if _, idErr := reference.ParseAnyReference(text); idErr == nil && (err != nil || strings.HasPrefix(text, "sha256:")) {
		return text, nil // an image's id
	}
	if err != nil {
		return "", err
	}
	return reference.FamiliarString(reference.TagNameOnly(named)), nil
}
