package slack

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzAnEventIsAMessageOrIsPassedOver(f *testing.F) {
	f.Add([]byte(`{"event":{"type":"message","channel":"C1","user":"U1","ts":"1.2","files":[{"mimetype":"image/png"}],` +
		`"text":"<@UBOT> see <https://a.test|é> &lt; <#C2|b> <!here> <mailto:a@b.test|a>"}}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if m, ok := (envelope{Type: "events_api", Payload: payload}).message("UBOT"); ok {
			require.NotContains(t, []string{m.ID, m.Chat, m.Sender}, "")
			require.NotEqual(t, "UBOT", m.Sender)
			require.True(t, utf8.ValidString(m.Text), "the inbox would store another text")
		}
	})
}
