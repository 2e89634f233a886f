package option

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAProvidersKeyIsToldFromAModelsName(t *testing.T) {
	for text, want := range map[string]bool{
		"sk-ant-api03-0123456789abcdefghij_klm-n": true,
		"gsk_0123456789abcdefghij":                true,
		"xai-grok-4-fast-non-reasoning":           false,
		"xai-org/0123456789abcdefghij":            false,
		"claude-haiku-4-5-20251001":               false,
		"MyVeryLongDeploymentName2":               false,
	} {
		assert.Equal(t, want, IsProviderKey(text), text)
	}
}
