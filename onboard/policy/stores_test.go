package policy

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal"
)

func inForce(t *testing.T, g Grants, settings ...string) []Rule {
	t.Helper()
	rulings, err := g.Read()
	require.NoError(t, err)
	return rulings.InForce(settings)
}

func TestTheLastWordOnARuleCounts(t *testing.T) {
	g, ctx := OpenGrants(t.TempDir()), t.Context()
	require.NoError(t, g.Reinstate(ctx, []Rule{"npm"}))
	require.NoFileExists(t, g.Path())
	require.NoError(t, g.Allow(ctx, []Rule{"a.example", "go"}))
	for range 2 {
		require.NoError(t, g.Remove(ctx, []Rule{"go", "npm"}, []string{"npm"}))
	}
	assert.Equal(t, []Rule{"a.example", "pypi"}, inForce(t, g, "npm", "pypi"))
	require.NoError(t, g.Reinstate(ctx, []Rule{"a.example", "npm"}))
	assert.Equal(t, []Rule{"a.example", "npm"}, inForce(t, g, "npm"))
	assert.Equal(t, []Rule{"a.example"}, inForce(t, g))
}

func TestARefusedChangeChangesNothing(t *testing.T) {
	g, ctx := OpenGrants(t.TempDir()), t.Context()
	var rules []Rule
	for i := range MaxRules {
		rules = append(rules, Rule(fmt.Sprintf("h%04d.example", i)))
	}
	require.NoError(t, g.Allow(ctx, rules))
	require.ErrorContains(t, g.Allow(ctx, []Rule{"npm"}), "limit of 1000")
	require.ErrorContains(t, g.Remove(ctx, []Rule{rules[0], "pypi.org"}, []string{"pypi"}), "the rule that allows it is pypi")
	require.EqualError(t, g.Remove(ctx, []Rule{"go"}, nil), "go is not one of its rules")
	assert.Equal(t, rules, inForce(t, g))
}

func TestChangesAtOnceAreAllKept(t *testing.T) {
	g := OpenGrants(t.TempDir())
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() { assert.NoError(t, g.Allow(t.Context(), []Rule{Rule(fmt.Sprintf("h%d.example", i))})) })
	}
	all.Wait()
	assert.Len(t, inForce(t, g), 8)
}

func TestACutRemovalIsDamageAndNotAWayBackIn(t *testing.T) {
	g := OpenGrants(t.TempDir())
	require.NoError(t, g.Remove(t.Context(), []Rule{"npm"}, []string{"npm"}))
	require.NoError(t, os.Truncate(g.Path(), 20))
	_, err := g.Read()
	require.ErrorAs(t, err, new(*journal.DamagedError))
	require.ErrorAs(t, g.Allow(t.Context(), []Rule{"go"}), new(*journal.DamagedError))
	require.NoError(t, g.Reset(t.Context(), []string{"npm"}))
	assert.Empty(t, inForce(t, g, "npm"))
}

func TestTheDenialTriedLongestAgoGivesWay(t *testing.T) {
	d, clock := OpenDenials(t.TempDir()), time.Unix(0, 0).UTC()
	try := func(port int) Denial {
		clock = clock.Add(time.Second)
		return Denial{Target: Target{"a.example", port}, Count: 1, Last: clock}
	}
	var full Tally
	for port := range MaxDenials {
		full.Add(try(port + 1))
	}
	require.NoError(t, d.Add(t.Context(), full))
	require.NoError(t, d.Add(t.Context(), Tally{try(1), try(9999)}))
	tally, err := d.Read()
	require.NoError(t, err)
	require.Len(t, tally, MaxDenials)
	assert.Equal(t, []int{1, 2, 3, 9999}, []int{tally[0].Port, tally[0].Count, tally[1].Port, tally[MaxDenials-1].Port})
}

func TestTheSamplesOfVersionOneOpen(t *testing.T) {
	const dir = "../../testdata/formats/v1/policy"
	assert.Equal(t, []Rule{"*.example.com", "go"}, inForce(t, OpenGrants(dir), "npm", "go"))
	tally, err := OpenDenials(dir).Read()
	require.NoError(t, err)
	assert.Equal(t, Tally{{Target{"wiki.example", 443}, 3, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), true}}, tally)
}
