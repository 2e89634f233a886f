package gateway

import (
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTokensAreCountedHoweverAnAnswerIsSplit(t *testing.T) {
	for _, text := range []string{
		`{"content":"\"prompt_tokens\":999","usage":{"prompt_tokens": 120,"completion_tokens":34,"total_tokens":154}}`,
		`{"max_output_tokens":4096,"status":"completed and then some padding","usage":{"input_tokens":120,"output_tokens":34}}`,
		`data: {"usage":{"cache_read_input_tokens":9000,"service_tier":"standard","input_tokens":120,"output_tokens":1}}` + "\n\n" + `data: {"usage":{"output_tokens":34}}`,
	} {
		for size := 1; size <= len(text); size++ {
			passed := httptest.NewRecorder()
			m := &meter{ResponseWriter: passed}
			for chunk := range slices.Chunk([]byte(text), size) {
				_, _ = m.Write(chunk)
			}
			require.Equal(t, [2]int{120, 34}, [2]int{m.input, m.output}, "%s in writes of %d", text, size)
			require.Equal(t, text, passed.Body.String())
		}
	}
}
