package policy

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// A stored rule is parsed again, and must then mean the same.
func FuzzARuleHasOneSpelling(f *testing.F) {
	for _, seed := range []string{"npm, Example.TEST.", "https://user:pw@*.example.test:8443/a,b", "[::ffff:10.0.0.1]:80", "bücher.test *:22"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rules, _ := Parse(text)
		for _, rule := range rules {
			again, err := Parse(string(rule))
			require.NoError(t, err)
			require.Equal(t, []Rule{rule}, again)
		}
	})
}
