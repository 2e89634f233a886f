package registry

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (b bench) claim(name string, route Route) error {
	change, err := Row{Name: name}.Reserve(me(), here(), wanting("first", route))
	if err == nil {
		_, err = b.Commit(b.t.Context(), change, noIntent)
	}
	return err
}

func TestARowHoldsItsPublishedAndItsReservedPortUntilItLetsGo(t *testing.T) {
	b := newBench(t)
	b.publish(b.pending("demo", earlier(), localRoute(1)))
	row := b.pending("demo", me(), localRoute(2))
	for _, port := range []int{1, 2} {
		assert.Equal(t, &ClaimError{PortClaim(port), "demo"}, b.claim("other", localRoute(port)))
		assert.NoFileExists(t, b.Path("other"))
	}
	b.publish(row)
	require.NoError(t, b.claim("other", localRoute(1)))
	require.NoError(t, b.Delete("demo"))
	require.EqualError(t, b.Restore(t.Context(), row), "host port 1 already belongs to the sandbox other")
	assert.NoError(t, b.claim("third", localRoute(2)))
}

func TestSandboxesMayShareAnAdoptedServer(t *testing.T) {
	b, route := newBench(t), localRoute(8080)
	route.Endpoint, route.Local.Provenance = "http://localhost:8080", Provenance{Origin: Adopted}
	require.NoError(t, b.claim("one", route))
	assert.NoError(t, b.claim("two", route))
}

func TestOneOf32RacersGetsAPort(t *testing.T) {
	b, errs := newBench(t), make([]error, 32)
	var all sync.WaitGroup
	for i := range errs {
		all.Go(func() { errs[i] = b.claim(fmt.Sprint("racer-", i), localRoute(1)) })
	}
	all.Wait()
	names, err := b.Names()
	require.NoError(t, err)
	require.Len(t, names, 1)
	for i, err := range errs {
		if fmt.Sprint("racer-", i) == names[0] {
			require.NoError(t, err)
		} else {
			assert.Equal(t, &ClaimError{PortClaim(1), names[0]}, err)
		}
	}
}

func TestOnlyARowThatCannotHoldAClaimIsPassedOver(t *testing.T) {
	for row, want := range map[string]bool{`{"id": "U07"}`: true, `{"id": "\u005507"}`: true, `{"id": "U08"}`: false} {
		require.Equal(t, want, Claim("the slack bot U07").mayBeIn([]byte(row)), row)
	}
	require.True(t, PortClaim(8080).mayBeIn([]byte(`{"host": 8080}`)))
	require.False(t, PortClaim(8080).mayBeIn([]byte(`{"host": 8081}`)))
}
