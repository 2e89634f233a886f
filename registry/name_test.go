package registry

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAValidNameIsAccepted(t *testing.T) {
	for _, name := range []string{"a", "7", "demo-2", "a--b", strings.Repeat("a", 63)} {
		assert.NoError(t, CheckName(name))
	}
}

func TestAnInvalidNameComesWithAValidSuggestion(t *testing.T) {
	long := strings.Repeat("a", 62)
	for name, want := range map[string]string{
		"": "demo", "..": "demo", "日本": "demo", "My Agent": "my-agent", "a_b.c": "a-b-c", "-a-": "a", "../a": "a",
		"a\n": "a", "\xffa": "a", long + "bc": long + "b", long + "-c": long,
	} {
		assert.Equal(t, &NameError{name, want}, CheckName(name))
		assert.NoError(t, CheckName(want))
	}
}
