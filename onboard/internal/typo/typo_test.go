package typo

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearNamesComeClosestFirst(t *testing.T) {
	names := []string{"whisper-1", "meta/llama-3.1-8b", "gpt-4.1", "gpt-4o"}
	assert.Equal(t, []string{"gpt-4o", "gpt-4.1"}, Near("GPT-4p", names))
	assert.Equal(t, []string{"meta/llama-3.1-8b"}, Near("llama", names))
	assert.Empty(t, Near("claude", names))
	assert.Empty(t, Near("通义千问模型", names), "a letter counts once, however many bytes it takes")
}
