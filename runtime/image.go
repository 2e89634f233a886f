package runtime

import "github.com/distribution/reference"

// DefaultImage is for an engine when neither an image nor a Dockerfile is named.
const DefaultImage = "alpine:3.22"

// ParseImage returns an image reference in its shortest spelling, tag included.
func ParseImage(text string) (string, error) {
	parsed, err := reference.ParseAnyReference(text)
	if err != nil {
		return "", err
	}
	named, ok := parsed.(reference.Named)
	if !ok {
		return parsed.String(), nil // an image's id
	}
	return reference.FamiliarString(reference.TagNameOnly(named)), nil
}
