package discord

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"berth/onboard/messaging"
)

// A keptMessages is an inbox in memory.
type keptMessages struct {
	messaging.Receiver
	all []messaging.Message
}

func (k *keptMessages) Receive(m messaging.Message) error {
	k.all = append(k.all, m)
	return nil
}

func FuzzAnEventIsAMessageOrIsPassedOver(f *testing.F) {
	f.Add([]byte(`{"id":"3","channel_id":"2","guild_id":"1","author":{"id":"7"},"mention_roles":["5"],` +
		`"content":"<@9> <@&5> <@8> <:é:4> </stop:6> [a](https://a.test/(b)) ` + "`<@8>`" + `",` +
		`"mentions":[{"id":"8","member":{"nick":"é"}}],"attachments":[{"id":"4","url":"https://a.test/a b"}],` +
		`"referenced_message":{"message_snapshots":[{"message":{"embeds":[{"fields":[{"name":"a"}]}]}}]}}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		var m message
		if json.Unmarshal(payload, &m) != nil {
			return
		}
		inbox := &keptMessages{}
		// The bot's role is known, so nothing is asked of Discord.
		l := &listener{service: &service{}, inbox: inbox, roles: map[string]string{m.Guild: "5"}}
		l.Bot.ID = "9"
		require.NoError(t, l.receive(t.Context(), m))

		for _, received := range inbox.all {
			require.NotEmpty(t, received.Sender)
			require.False(t, m.Author.Bot)
			require.True(t, utf8.ValidString(received.Text), "the inbox would store another text")
		}
	})
}
