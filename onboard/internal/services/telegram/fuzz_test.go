package telegram

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"berth/registry"
)

func FuzzAnUpdateIsAMessageOrIsPassedOver(f *testing.F) {
	f.Add([]byte(`{"message_id":1,"from":{"id":2},"chat":{"id":-3,"type":"supergroup"},"is_topic_message":true,"message_thread_id":4,` +
		`"photo":[],"caption":"/new@Test_bot: hi","reply_to_message":{"message_id":4,"from":{"id":7}}}`))
	f.Fuzz(func(t *testing.T, post []byte) {
		if m, ok := (update{Message: post}).message(registry.Bot{ID: "7", Handle: "test_bot"}); ok {
			require.NotContains(t, []string{m.ID, m.Chat, m.Sender}, "")
			require.True(t, utf8.ValidString(m.Text), "the inbox would store another text")
		}
	})
}
