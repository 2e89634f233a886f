package logfile

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/usage"
)

func TestALineOfTheLogIsAnObject(t *testing.T) {
	var line strings.Builder
	used := usage.Totals{Requests: 1, Input: 100, Cached: 60, CacheWrite: 5, Output: 10, Cost: 1500, Estimated: 1}
	slog.New(slog.NewTextHandler(&line, nil)).Info("request", append([]any{
		"path", "/v1/messages", "model", "m", "status", 200, "latency", 1500 * time.Microsecond,
		"error", `cut "short" status=500`, "more", "a b",
	}, UsageAttributes(used)...)...)

	object := ObjectOf(strings.TrimSpace(line.String()))
	assert.WithinDuration(t, time.Now(), object.Time, time.Minute)
	object.Time = time.Time{}
	text, err := json.Marshal(object)
	require.NoError(t, err)
	assert.JSONEq(t, `{"level":"INFO","message":"request","details":{"more":"a b"},"request":{"path":"/v1/messages",
		"model":"m","status":200,"latency_ms":1.5,"input_tokens":100,"cached_tokens":60,"cache_write_tokens":5,
		"output_tokens":10,"cost_usd":0.0000015,"estimated":true,"error":"cut \"short\" status=500"}}`, string(text))

	assert.Equal(t, Object{Message: "panic: a=b"}, ObjectOf("panic: a=b"))
}
