package logfile

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/usage"
)

func TestALineOfTheLogIsReadBackAsItWasMeant(t *testing.T) {
	const stamp = "time=2026-01-02T03:04:05.678Z "
	when := time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC)
	for line, want := range map[string]Entry{
		stamp + `level=INFO msg="gateway started" sandbox=ab`: {Time: when, Message: "gateway started", Details: "sandbox=ab"},
		stamp + `level=WARN msg=down`:                         {Time: when, Trouble: true, Message: "down"},
		stamp + `level=INFO msg=turn error="x msg=request"`:   {Time: when, Message: "turn", Details: `error="x msg=request"`},
		stamp + `level=INFO msg=request status=x latency=`:    {Time: when, Message: "request", Details: "status=x latency=", Request: &Request{}},
		"time=never level=INFO msg=request":                   {Message: "time=never level=INFO msg=request"},
		"panic: oh":                                           {Message: "panic: oh"},
		"":                                                    {},
	} {
		assert.Equal(t, want, parseEntry(line), line)
	}
}

func TestRecentReadsOnlyWholeLinesFromTheEndOfBothFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gateway.log")
	last := func(limit int64) (messages []string) {
		entries, err := recent(path, limit)
		require.NoError(t, err)
		for _, e := range entries {
			messages = append(messages, e.Message)
		}
		return messages
	}
	assert.Empty(t, last(100))
	require.NoError(t, os.WriteFile(earlier(path), []byte("aa\nbb\n"), 0o600))
	assert.Equal(t, []string{"aa", "bb"}, last(100))
	require.NoError(t, os.WriteFile(path, []byte("cc\ndd\ne"), 0o600))
	for limit, want := range map[int64][]string{
		3: nil, 4: {"dd"}, 6: {"dd"}, 7: {"cc", "dd"}, 9: {"cc", "dd"}, 10: {"bb", "cc", "dd"}, 13: {"aa", "bb", "cc", "dd"},
	} {
		assert.Equal(t, want, last(limit), "the last %d bytes", limit)
	}
}

func TestRecentSaysWhyALogCannotBeRead(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err := Recent(filepath.Join(file, "gateway.log"))
	require.ErrorContains(t, err, "not a directory")
}

func TestARequestIsReadBackWhateverItsTextHolds(t *testing.T) {
	for _, text := range []string{"m1", "", "a b", `" status=500 x="`, "`a", "'a'", "two\nlines\x1b[2J", `back\`, "é=ü"} {
		var line strings.Builder
		used := usage.Totals{Requests: 1, Input: 7, Output: 3, Unpriced: 1}
		slog.New(slog.NewTextHandler(&line, nil)).Info("request", append([]any{"path", "/v1/messages", "model", text, "status", 200,
			"latency", 300 * time.Microsecond, "error", text}, UsageAttributes(used)...)...)
		want := &Request{Path: "/v1/messages", Model: text, Status: 200, LatencyMS: 0.3, Input: 7, Output: 3, Problem: text}
		assert.Equal(t, want, parseEntry(strings.TrimSuffix(line.String(), "\n")).Request, line.String())
	}
}
