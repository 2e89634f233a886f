package terminal

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/testbed"
	"berth/onboard/testbed/chat"
)

func awaitUpload(s *testbed.Site, bot *chat.Telegram, at chat.Said) chat.File {
	s.T.Helper()
	testbed.Eventually(s.T, "an upload", func() bool { return len(bot.Uploads(at)) > 0 })
	return bot.Uploads(at)[0]
}

func TestAnAgentIsToldOfSendAndItsFileGoesToTheChatOfItsTurn(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		bot := harness.WithTelegram(s)
		s.Env["HIDDEN"] = "hidden-5f2a9c7e1b3d"
		s.Onboard("--channel", "telegram", "--secret", "HIDDEN")
		told := func() bool {
			requests := s.Model.Requests()
			return strings.Contains(requests[len(requests)-1].Messages[0].Content, "berth send --file")
		}
		s.Run(0, "ask", "demo", "hi")
		assert.False(t, told(), "`ask` has no chat")

		group := chat.Said{Sender: 2, Group: 1, Mention: true,
			Text: `RUN echo "jam $HIDDEN" >out.txt; berth send --file out.txt`}
		bot.Say(group)
		file := awaitUpload(s, bot, group)
		assert.Equal(t, "out.txt", file.Name)
		assert.Regexp(t, `^jam \*+\n$`, file.Data)
		assert.True(t, told())

		assert.Contains(t, s.Run(2, "exec", "demo", "--", "berth", "send", "hi").Stderr, "more than one person")
		s.Run(0, "exec", "demo", "--", "sh", "-lc", `echo "from a job" | berth send --to `+bot.UserID(1))
		testbed.Eventually(t, "the message", func() bool { return len(bot.Replies(harness.MessageFrom(1, ""))) > 0 })
		assert.Equal(t, "from a job", strings.TrimSpace(bot.Replies(harness.MessageFrom(1, ""))[0]))
	})
}

func TestSendOnTheHostRefusesBadInputAndIsNotStarvedByTheSandbox(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	s.Onboard()
	assert.Equal(t, "no_channel", s.JSON(2, "send", "demo", "hi").Error.Code)
	assert.Contains(t, s.Run(2, "exec", "demo", "--", "berth", "send", "hi").Stderr, "no chat channel")

	bot := harness.WithTelegram(s)
	s.Env["TELEGRAM_ALLOWED_IDS"] = bot.UserID(1)
	s.Resume(0, "--channel", "telegram")
	for cause, args := range map[string][]string{
		"not someone who may talk": {"hi", "--to", bot.UserID(9)},
		"the message is empty":     {" "},
		"goes after --":            {"- milk"},
		"no such file":             {"--file", "missing"},
		"not a regular file":       {"--file", s.Dir},
		"limit of 64 KiB":          {strings.Repeat("x", 64<<10+1)},
	} {
		failure := s.JSON(2, append([]string{"send", "demo"}, args...)...).Error
		assert.Contains(t, failure.Message+failure.Cause, cause)
	}

	named := s.Run(2, "exec", "demo", "--", "berth", "send", "demo", "oops").Stderr
	assert.Contains(t, named, "leave out the name")
	assert.Contains(t, named, "berth send oops")

	flood := s.Run(5, "exec", "demo", "--", "sh", "-ec", "for n in $(seq 40); do berth send $n; done")
	assert.Contains(t, flood.Stderr, "30 messages in a minute")
	assert.Empty(t, s.Run(0, "send", "demo", "--file", s.Write("report.bin", "\x00\xff")).Stdout, "cron mails output")
	owner := harness.MessageFrom(1, "")
	assert.Equal(t, chat.File{Name: "report.bin", Data: "\x00\xff"}, awaitUpload(s, bot, owner))
	assert.Empty(t, bot.Replies(harness.MessageFrom(9, "")))
	require.JSONEq(t, fmt.Sprintf(`{"name": "demo", "channel": "telegram", "to": %q}`, bot.UserID(1)),
		s.Run(0, "send", "demo", "--json", "bye").Stdout)
}
