package onboard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"berth/onboard/agent"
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

// checkTurn refuses a turn that no agent could be given.
func checkTurn(turn agent.Turn) error {
	switch {
	case strings.TrimSpace(turn.Prompt) == "":
		return UsageError{errors.New("the prompt is empty")}
	case len(turn.Prompt) > agent.MaxPrompt:
		return UsageError{fmt.Errorf("the prompt is longer than the limit of %d MiB", agent.MaxPrompt>>20)}
	case len(turn.Conversation) > agent.MaxConversationID:
		return UsageError{fmt.Errorf("the conversation's id is longer than the limit of %d bytes", agent.MaxConversationID)}
	}
	return nil
}

// checkWritable says why journal.WriteStream would fail on a path, if that is plain already.
func checkWritable(file string) error {
	switch info, err := os.Stat(file); {
	case err == nil && info.IsDir() || strings.HasSuffix(file, "/"):
		return errors.New("it is a folder")
	case err == nil && !info.Mode().IsRegular():
		return unix.Access(file, unix.W_OK)
	case err != nil && !errors.Is(err, os.ErrNotExist):
		return errors.Unwrap(err)
	}
	return unix.Access(filepath.Dir(file), unix.W_OK)
}
