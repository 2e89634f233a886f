package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/option"
)

func TestAFallbackGetsTheFirstRoutesSecretsOnlyAtTheSameOrigin(t *testing.T) {
	f := newFixture(t)
	f.env["GROQ_API_KEY"] = "gsk-0123456789abcdefghij"
	draft := f.onboard(f.flags("provider=openai model=m1 header=X-Team:$TOKEN fallback=provider=openai,model=m2 " +
		"fallback=provider=groq,model=m3 fallback=provider=openai-compatible,model=m4,endpoint=https://llm.example"))
	routes := draft.Plan.Settings.Routes()
	require.Len(t, routes, 4)
	require.Len(t, routes[0].Keys(), 2)
	assert.Equal(t, routes[0].Keys(), routes[1].Keys())
	assert.Equal(t, "GROQ_API_KEY", routes[2].KeySource.Env)
	assert.Empty(t, routes[2].Headers)
	assert.Empty(t, routes[3].Keys())

	rotated := f.plan(f.flags("api-key-env=OTHER_KEY"), "").Plan.Settings.Routes()
	assert.NotEqual(t, routes[0].Key, rotated[0].Key)
	assert.Equal(t, rotated[0].Keys(), rotated[1].Keys())

	moved := f.plan(f.flags("provider=groq model=m5"), "").Plan.Settings.Routes()
	assert.Empty(t, moved[0].Headers)
	assert.Equal(t, routes[1].Keys(), moved[1].Keys())
}

func TestAFallbacksKeyIsNotHandedToTheSandbox(t *testing.T) {
	f := newFixture(t)
	f.env["SPARE"] = "gsk-0123456789abcdefghij"
	const routes = "provider=openai model=m1 fallback=provider=groq,model=m2,api-key-env=SPARE "
	for _, handing := range []string{"secret=SPARE", "env=A=" + f.env["SPARE"]} {
		_, err := f.try(f.flags(routes+handing), "")
		require.ErrorContains(t, err, " holds ", handing)
	}
}

func TestAConfigFileTakesFallbacksAndHeadersAsMappings(t *testing.T) {
	f := newFixture(t)
	got := printed(f.plan(nil, "provider: openai\nmodel: m1\nheader: {x-team: $TOKEN}\n"+
		"fallback:\n  - {provider: openai, model: m2}\n  - provider=openai,model=m3\n"))
	assert.Equal(t, []string{"X-Team: $TOKEN"}, got["header"])
	assert.Equal(t, []string{"provider=openai,model=m2", "provider=openai,model=m3"}, got["fallback"])
}

func TestABadFallbackOrHeaderIsRefusedWithoutQuotingAKey(t *testing.T) {
	for _, c := range []struct{ flag, values, reason string }{
		{"fallback", modelKey, "write it as"},
		{"fallback", "provider=openai,modell=m2", "did you mean model="},
		{"fallback", "provider=openai", "add model="},
		{"fallback", "provider=openai,model=" + modelKey, "looks like an API key"},
		{"fallback", "provider=echo,model=m2", "pass an outage off"},
		{"fallback", "provider=openai,model=m1", "same endpoint, model and key"},
		{"fallback", "provider=groq,model=m2", "set GROQ_API_KEY"},
		{"fallback", "provider=groq,model=m2,api-key-env=" + modelKey, "the key itself"},
		{"fallback", "provider=openai,model=m2|model=m3", "number 2: add provider="},
		{"fallback", "1|2|3|4|5|6|7|8|9", "limit of 8"},
		{"header", modelKey, "write it as"},
		{"header", "Host: llm.example", "belongs to the connection"},
		{"header", "X-Team:", "no value"},
		{"header", "X-Team: $UNSET", "UNSET is empty or not set"},
		{"header", "X-Team: " + modelKey + "\r\nX-Other: b", "one line"},
		{"header", "X-Team: a|x-team: b", "given twice"},
	} {
		flags := option.Options{"provider": {"openai"}, "model": {"m1"}, c.flag: strings.Split(c.values, "|")}
		_, err := newFixture(t).try(flags, "")
		require.ErrorContains(t, err, c.reason, c.values)
		assert.NotContains(t, err.Error(), modelKey)
	}
}
