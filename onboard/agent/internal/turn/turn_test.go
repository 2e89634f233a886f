package turn

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal"
)

func sh(script string, words ...string) []string {
	return append([]string{"sh", "-c", script, "sh"}, words...)
}

// diarist is an agent that keeps a file for each session, and replies with all that is in it.
func diarist(dir string) Job {
	const say = `cat >> "$f"; printf '{"id":"%s"}\n{"text":"%s"}\n' "${f##*/}" "$(cat "$f")"`
	return Job{Agent: "diarist", Conversation: "../c", Values: Values{"home": dir}, Spec: Spec{
		Command:  sh(`f=$(mktemp "$1/diaryXXXXXX"); `+say, "{{home}}"),
		Continue: sh(`f=$1; test -f "$f" || { echo no such diary >&2; exit 1; }; `+say, "{{home}}/{{session}}"),
		Reply:    Pick{Path: "text"}, Session: Pick{Path: "id"}, Gone: "no such diary",
	}}
}

func said(t *testing.T, j Job, home, prompt string) string {
	t.Helper()
	reply, err := j.Run(t.Context(), home, prompt)
	require.NoError(t, err)
	return reply
}

func TestAConversationContinuesItsOwnSessionAlone(t *testing.T) {
	home := t.TempDir()
	j := diarist(home)
	other, none, otherAgent := j, j, j
	other.Conversation, none.Conversation, otherAgent.Agent = "d", "", "other"
	assert.Equal(t, "a", said(t, j, home, "a"))
	for _, apart := range []Job{other, none, none, otherAgent} {
		assert.Equal(t, "x", said(t, apart, home, "x"))
	}
	assert.Equal(t, "ab", said(t, j, home, "b"))
}

func TestTurnsOfOneConversationWaitForEachOther(t *testing.T) {
	home := t.TempDir()
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			_, err := diarist(home).Run(t.Context(), home, "a")
			assert.NoError(t, err)
		})
	}
	all.Wait()
	assert.Equal(t, "aaaab", said(t, diarist(home), home, "b"))
}

func TestAFirstTurnThatWasEndedLeavesTheConversationUsable(t *testing.T) {
	home := t.TempDir()
	fifo := filepath.Join(home, "begun")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	stuck := diarist(home)
	stuck.Spec.Command, stuck.Spec.Gone = sh(`echo '{"id":"unsaved"}'; : > "$1"; exec sleep 600`, fifo), ""
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(fifo)
		cancel()
	}()
	_, err := stuck.Run(ctx, home, "a")
	require.ErrorIs(t, err, context.Canceled)
	stuck.Spec.Command = diarist(home).Spec.Command
	assert.Equal(t, "b", said(t, stuck, home, "b"))
}

func TestASessionThatTheAgentHasLostIsBegunAnew(t *testing.T) {
	home, diaries := t.TempDir(), t.TempDir()
	j := diarist(diaries)
	said(t, j, home, "a")
	require.NoError(t, os.RemoveAll(diaries))
	require.NoError(t, os.Mkdir(diaries, 0o700))
	assert.Equal(t, "b", said(t, j, home, "b"))
	assert.Equal(t, "bc", said(t, j, home, "c"))
}

func TestAStoredSessionOfVersionOneIsContinuedAndADamagedOneIsLeftAlone(t *testing.T) {
	home := t.TempDir()
	j := Job{Agent: "a", Conversation: "c", Spec: Spec{Command: []string{"echo", "{{session}}"}}}
	sample, err := os.ReadFile("../../../../testdata/formats/v1/agent/session.json")
	require.NoError(t, err)
	path := conversationPath(home, j.Agent, j.Conversation)
	require.NoError(t, journal.WriteFile(path, sample))
	assert.Equal(t, "01a2ae46-6959-7ba2-8764-d3f677fd9a51", said(t, j, home, ""))

	for _, text := range []string{string(sample[:20]), strings.Replace(string(sample), "01a2", "--01a2", 1), strings.Replace(string(sample), ": 1", ": 2", 1)} {
		require.NoError(t, journal.WriteFile(path, []byte(text)))
		_, err = j.Run(t.Context(), home, "")
		require.ErrorContains(t, err, path)
		left, _ := os.ReadFile(path)
		assert.Equal(t, text, string(left))
	}
}

func TestAPromptStaysAPrompt(t *testing.T) {
	j := Job{Values: Values{"key": "k"}, Spec: Spec{Command: []string{"cat"}, Special: "/!", Escape: " "}}
	for _, prompt := range []string{"--help", "{{key}} {{session}}\n{{context}}", "$(id) 'a\"", strings.Repeat("long ", 200_000)} {
		assert.Equal(t, prompt, said(t, j, "", prompt))
	}
	assert.Equal(t, " /clear", said(t, j, "", "/clear"))
}

func TestATurnIsReadFromWhatTheAgentPrints(t *testing.T) {
	spec := Spec{
		Reply: Pick{Path: "parts.1.text", When: map[string]string{"kind": "say", "final": "true"}}, Session: Pick{Path: "id"},
		Errors: []Pick{{Path: "error.message"}, {Path: "error"}},
	}
	say := func(text string) string {
		return fmt.Sprintf(`{"id":"s1","kind":"say","final":true,"parts":[0,{"text":%q}]}`, text) + "\n"
	}
	for _, c := range []struct{ output, exit, reply, failure string }{
		{output: "[notice] hello\n" + say("first") + say("last") + `{"kind":"think","final":true,"parts":[0,{"text":"no"}]}`, reply: "last"},
		{output: "starting\n" + strings.ReplaceAll(strings.ReplaceAll(say("spread"), ",", ",\n  "), "]}", "]\n}") + "done\n", reply: "spread"},
		{output: strings.ReplaceAll(say("dos"), "\n", "\r\n"), reply: "dos"},
		{output: `{"error":"slow"}` + "\n" + say("recovered"), reply: "recovered"},
		{output: `{"id":"s1"}`},
		{output: say("half") + `{"error":{"message":"no credit"}}`, failure: "no credit"},
		{output: `{"error":"plain"}`, exit: "exit 1", failure: "plain"},
		{output: say("half"), exit: "echo broken >&2; exit 3", failure: "exit status 3: broken"},
		{output: "Please log in", failure: "no reply at parts.1.text: Please log in"},
		{output: strings.Replace(say("a"), "s1", "--flag", 1), failure: "no session id at id"},
	} {
		spec.Command = sh("cat; " + c.exit)
		reply, err := Job{Agent: "a", Conversation: "c", Spec: spec}.Run(t.Context(), t.TempDir(), c.output)
		if c.failure != "" {
			require.ErrorContains(t, err, c.failure, c.output)
			continue
		}
		require.NoError(t, err, c.output)
		assert.Equal(t, c.reply, reply)
	}
}

func TestALineOverTheLimitIsPassedOver(t *testing.T) {
	found := &reading{spec: Spec{Reply: Pick{Path: "text"}}}
	found.read(strings.NewReader(`{"text":"kept"}` + "\n" + `{"text":"` + strings.Repeat("x", maxValue) + "\"}\n"))
	require.NoError(t, found.verdict(nil))
	assert.Equal(t, "kept", found.reply)
}

func TestATurnEndsThoughTheAgentLeftSomethingRunning(t *testing.T) {
	var pid int
	_, err := fmt.Sscan(said(t, Job{Spec: Spec{Command: sh("sleep 600 & echo $!")}}, "", ""), &pid)
	require.NoError(t, err)
	assert.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
}

func TestAServiceIsAskedByPostWithOneSessionForAConversation(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ User, Text string }
		if json.NewDecoder(r.Body).Decode(&asked) != nil || r.Header.Get("Authorization") != "Bearer k" || asked.Text == "fail" {
			http.Error(w, "not today", http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode([]string{asked.User + " " + asked.Text})
	}))
	defer server.Close()
	home := t.TempDir()
	j := Job{Agent: "a", Conversation: "c", Values: Values{"key": "k"}, Spec: Spec{
		Post: server.URL, Headers: map[string]string{"Authorization": "Bearer {{key}}"},
		Input: `{"user": {{json session}}, "text": {{json prompt}}}`, Reply: Pick{Path: "0"},
	}}
	session, text, _ := strings.Cut(said(t, j, home, "a\"\n\\"), " ")
	assert.Equal(t, "a\"\n\\", text)
	assert.Regexp(t, `^\w{8}-\w{4}-4\w{3}-[89ab]\w{3}-\w{12}$`, session)
	_, err := j.Run(t.Context(), home, "fail")
	require.ErrorContains(t, err, "503 Service Unavailable: not today")
	assert.Equal(t, session+" b", said(t, j, home, "b"))
	j.Conversation = ""
	assert.NotContains(t, said(t, j, home, "b"), session)
}
