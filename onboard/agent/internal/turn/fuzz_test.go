package turn

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzNoEarlierOutputHidesTheReply(f *testing.F) {
	f.Add("starting\n{\"error\":{\"0\":\"busy\"},\"session\":\"a\"}\n[\n  1,\n", "done")
	f.Add(`{"type":"result","text":["early"],"session":"--flag"}`, "two\nlines")
	spec := Spec{
		Reply:   Pick{Path: "text.0", When: map[string]string{"type": "result"}},
		Session: Pick{Path: "session"},
		Errors:  []Pick{{Path: "error.0"}},
	}
	f.Fuzz(func(t *testing.T, earlier, reply string) {
		if !utf8.ValidString(reply) {
			t.Skip()
		}
		quoted, err := json.Marshal(reply)
		require.NoError(t, err)

		r := reading{spec: spec}
		r.read(strings.NewReader(earlier + "\n" + `{"type":"result","text":[` + string(quoted) + "]}\n"))
		require.ErrorIs(t, r.broken, io.EOF)
		require.NoError(t, r.verdict(nil))
		require.Equal(t, reply, r.reply)
		require.NotRegexp(t, `^-|\s`, r.session, "it becomes an argument of the next turn")
	})
}
