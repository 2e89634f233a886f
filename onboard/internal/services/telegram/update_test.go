package telegram

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"berth/registry"
)

func TestMentionsAndKinds(t *testing.T) {
	type read struct {
		text, attachment, thread string
		mentioned, taken         bool
	}
	for members, want := range map[string]read{
		`"text":"/new@test_bot"`:                          {text: "/new", mentioned: true, taken: true},
		`"text":"@TEST_BOT, hello"`:                       {text: "hello", mentioned: true, taken: true},
		`"text":"hello @test_bot"`:                        {text: "hello", mentioned: true, taken: true},
		`"text":"hello @test_bot2"`:                       {text: "hello @test_bot2", taken: true},
		`"text":"mail me@test_bot.example"`:               {text: "mail me@test_bot.example", taken: true},
		`"text":"x","reply_to_message":{"from":{"id":7}}`: {text: "x", mentioned: true, taken: true},
		`"text":"x","message_thread_id":3`:                {text: "x", taken: true},
		`"text":"x","forward_origin":{"type":"unheard"}`:  {text: "x", taken: true},
		`"voice":{}`:                   {attachment: "a voice note", taken: true},
		`"animation":{},"document":{}`: {attachment: "an animation", taken: true},
		`"new_chat_members":[]`:        {},
		`"text":"x","is_topic_message":true,"message_thread_id":3,"reply_to_message":{"message_id":3,"from":{"id":7}}`: {text: "x", thread: "3", taken: true},
	} {
		u := update{Message: json.RawMessage(`{"message_id":1,"from":{"id":5},"chat":{"id":-9,"type":"supergroup"},` + members + `}`)}
		m, taken := u.message(registry.Bot{ID: "7", Handle: "test_bot"})
		require.Equal(t, want, read{m.Text, m.Attachment, m.Thread, m.Mentioned, taken}, members)
	}
}
