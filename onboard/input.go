package onboard

import (
	"context"
	"fmt"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"berth/onboard/internal/bounded"
)

// readInput reads a file that the user named. It may be a pipe, as from <(...), and so may never end.
func readInput(ctx context.Context, path string, limit int64) ([]byte, error) {
	file, err := bounded.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := bounded.ReadAll(ctx, file, limit)
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", path, limit>>10)
	}
	return data, err
}

// asText reads UTF-8, or UTF-16 with a byte order mark, as Windows tools save it.
func asText(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return string(text)
}
