package inference

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func provider(t testing.TB, name string) Provider {
	t.Helper()
	p, err := LookUp(name)
	require.NoError(t, err)
	return p
}

const compatible = "openai-compatible"

var pastedEndpoints = []struct{ provider, pasted, want string }{
	{compatible, "http://localhost:8000", "http://localhost:8000/v1"},
	{compatible, "http://localhost:8000/", "http://localhost:8000/v1"},
	{compatible, "http://localhost:8000/v1/", "http://localhost:8000/v1"},
	{compatible, "http://localhost:8000//v1//", "http://localhost:8000/v1"},
	{compatible, "http://localhost:8000/v1/v1", "http://localhost:8000/v1"},
	{compatible, "http://localhost:8000/v1/chat/completions", "http://localhost:8000/v1"},
	{compatible, "http://localhost:8000/v1/models#top", "http://localhost:8000/v1"},
	{compatible, " \"http://localhost:8000/v1\",\r\n", "http://localhost:8000/v1"},
	{compatible, "\ufeff<HTTP://LocalHost:8000/v1>\u200b", "http://localhost:8000/v1"},
	{compatible, "`http://localhost:8000/v1`.", "http://localhost:8000/v1"},
	{compatible, "localhost:8000", "http://localhost:8000/v1"},
	{compatible, "192.168.1.5:8000", "http://192.168.1.5:8000/v1"},
	{compatible, "http://0.0.0.0:8000", "http://127.0.0.1:8000/v1"},
	{compatible, "[::1]:8000", "http://[::1]:8000/v1"},
	{compatible, "http://[::1]:80", "http://[::1]/v1"},
	{compatible, "llm.example", "https://llm.example/v1"},
	{compatible, "https://llm.example:443/api/paas/v4/", "https://llm.example/api/paas/v4"},
	{compatible, "https://llm.example/v1/v1beta", "https://llm.example/v1/v1beta"},
	{compatible, "https://llm.example/d/chat/completions?api-version=1&utm=x", "https://llm.example/d?api-version=1"},
	{"anthropic", "https://api.anthropic.com/v1/messages?beta=true", "https://api.anthropic.com/v1"},
	{"openrouter", "openrouter.ai", "https://openrouter.ai/api/v1"},
	{"openrouter", "https://openrouter.ai:443/api", "https://openrouter.ai/api/v1"},
	{"gemini", "https://generativelanguage.googleapis.com/v1beta/models", "https://generativelanguage.googleapis.com/v1beta/openai"},
	{"ollama", "gpubox:11434/api/generate", "http://gpubox:11434/v1"},
	{"llama.cpp", "http://localhost:8081/completion", "http://localhost:8081/v1"},
}

func TestAnEndpointIsReadAsItWasMeant(t *testing.T) {
	for _, c := range pastedEndpoints {
		got, err := provider(t, c.provider).ParseEndpoint(c.pasted)
		require.NoError(t, err, c.pasted)
		assert.Equal(t, c.want, got, c.pasted)
	}
}

func TestWhatIsNoEndpointIsRefusedAndNotRepeated(t *testing.T) {
	for _, pasted := range []string{
		"", "http://", "ftp://hush.example", "http://hush.example:", "http://hush.example:99999", "http://hush .example",
		"http//hush.example", "http:/hush.example", "sk-hush0123456789", "https://me:hush@llm.example",
		"https://llm.example/v1?key=hush", "https://llm.example/" + strings.Repeat("hush", maxEndpoint),
	} {
		_, err := provider(t, compatible).ParseEndpoint(pasted)
		require.Error(t, err, pasted)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestPathsGoBeforeTheQuery(t *testing.T) {
	const endpoint = "https://llm.example:8443/v1?api-version=1"
	assert.Equal(t, "https://llm.example:8443/v1/models?api-version=1", At(endpoint, "/models"))
	assert.Equal(t, "https://llm.example:8443?api-version=1", Root(endpoint))
	assert.Equal(t, "https://llm.example:8443", Origin(endpoint))
}

func FuzzParseEndpoint(f *testing.F) {
	for _, c := range pastedEndpoints {
		f.Add(c.pasted)
	}
	p := provider(f, compatible)
	f.Fuzz(func(t *testing.T, pasted string) {
		endpoint, err := p.ParseEndpoint(pasted)
		if err != nil {
			return
		}
		u, err := url.Parse(At(endpoint, "/models"))
		require.NoError(t, err)
		assert.Nil(t, u.User)
		assert.Contains(t, []string{"http", "https"}, u.Scheme)
		assert.NotEmpty(t, u.Hostname())
		assert.True(t, strings.HasSuffix(u.Path, "/models"), endpoint)
		assert.Equal(t, Origin(endpoint), Origin(Root(endpoint)))
	})
}

var pastedKeys = []string{
	"%", "%\n", "%\r\n\r\n", "\t% ", `"%"`, "'%',", "“%”", "\ufeff%", "%\u200b", "\u00a0%", "\x1b[200~%\x1b[201~",
	"Bearer %", "Authorization: bearer %", "x-api-key: %", "OPENAI_API_KEY=%", "export HF_TOKEN='%';",
	"# the key\nAPI_KEY = \"%\"\n", "KEY=%", "api_key: %", `API_KEY="%" # for work`,
}

func TestAKeyLosesTheDebrisOfPasting(t *testing.T) {
	for _, key := range []string{"sk-a1_B2.c3", "YWJj/+monkey=="} {
		for _, form := range pastedKeys {
			got, err := CleanKey(strings.ReplaceAll(form, "%", key))
			require.NoError(t, err, form)
			assert.Equal(t, key, got.Reveal(), form)
		}
	}
	padded, err := CleanKey("YWmonkey==")
	require.NoError(t, err)
	assert.Equal(t, "YWmonkey==", padded.Reveal())
}

func TestWhatIsNoKeyIsExplainedAndNotRepeated(t *testing.T) {
	for pasted, want := range map[string]string{
		" \n": "empty", "API_KEY=": "empty", `API_KEY=""`: "empty", "sk-hush\nsk-more": "2 lines",
		"sk-hush more": "character 8", "sk–hush": "character 3", "sk-hush\x00": "character 8",
		"sk-…hush": "shortened", "sk-...hush": "shortened", "sk-****hush": "shortened", "sk-••••hush": "shortened",
		strings.Repeat("hush", maxKey): "longer",
	} {
		key, err := CleanKey(pasted)
		require.ErrorContains(t, err, want, "%.40q", pasted)
		assert.NotContains(t, err.Error(), "hush")
		assert.True(t, key.IsZero())
	}
}

func FuzzCleanKey(f *testing.F) {
	for _, form := range pastedKeys {
		f.Add(form)
	}
	f.Fuzz(func(t *testing.T, pasted string) {
		if key, err := CleanKey(pasted); err == nil {
			assert.Regexp(t, `^[!-~]+$`, key.Reveal(), "it has to fit in a header")
		}
	})
}
