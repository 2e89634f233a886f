package tui

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"berth/onboard/manage"
)

func TestAPolicyIsListedInColumnsOrInOneLine(t *testing.T) {
	p := manage.Policy{Name: "demo", Rules: []manage.RuleResult{
		{Rule: "a.example", Source: "onboard"},
		{Rule: "pypi", Source: "policy", Hosts: []string{"GET:b.example/**", "GET:c.example/**"}},
	}}

	var listed, brief strings.Builder
	Policy(&listed, p)
	PolicyInBrief(&brief, p)

	assert.Equal(t, `RULE       SOURCE   HOSTS
a.example  onboard  -
pypi       policy   GET:b.example/**
                    GET:c.example/**
`, listed.String())
	assert.Equal(t, "demo may connect to: a.example, pypi\n", brief.String())
}
