package remedy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/fault"
	"berth/onboard/inference"
	"berth/registry"
)

func TestAModelThatOllamaLacksCanBeDownloaded(t *testing.T) {
	remedyOn := func(provider string, has ...string) fault.Remedy {
		var s fault.Situation
		s.Plan.Settings.Route = registry.Route{Provider: provider, Model: "qwen3"}
		return nameModel(s, &inference.Error{Fault: inference.UnknownModel, Models: has})
	}

	assert.Contains(t, remedyOn("ollama").First, "`ollama pull qwen3`")
	assert.NotContains(t, remedyOn("vllm").First, "pull")
	assert.Nil(t, remedyOn("openai", "gpt-5").Or)

	choose := remedyOn("ollama", "llama3")
	assert.Contains(t, choose.Command, "llama3")
	require.NotNil(t, choose.Or)
	assert.Contains(t, choose.Or.First, "`ollama pull qwen3`")
}
