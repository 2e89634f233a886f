package registry

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoRowIsReservedAndThenPublished(t *testing.T) {
	b, want := newBench(t), wanting("first", localRoute(1))
	row := b.pending("demo", me(), localRoute(1))
	assert.Equal(t, Row{Name: "demo", State: Pending, Revision: 1, Owner: me(), Place: here(), Reservation: want}, row)
	assert.Equal(t, Row{
		Name: "demo", State: Published, Revision: 2, Owner: me(), Place: here(), Settings: want.Settings,
		Sandbox: Sandbox{"first", want.Create.Receipt, Results{BerthVersion: "1"}},
	}, b.publish(row))
}

func TestALaterAttemptTakesOverItsSessionsRowAndFencesOutTheEarlier(t *testing.T) {
	b, later := newBench(t), Owner{me().Session, 3}
	b.pending("demo", me(), localRoute(1))
	admitted, err := b.Admit("demo", me(), localRoute(1))
	require.NoError(t, err)
	row := b.pending("demo", later, localRoute(1))
	assert.Equal(t, later, row.Owner)

	_, err = row.Reserve(me(), here(), row.Reservation)
	require.ErrorIs(t, err, ErrStale)
	for _, change := range []Change{admitted.Publish(Results{}), row.Release(me()), row.Verify(me(), "d")} {
		_, err = b.idle(change)
		assert.ErrorIs(t, err, ErrStale)
	}
}

func TestAnotherSessionsPendingRowCanOnlyBeReleased(t *testing.T) {
	b, want := newBench(t), &ReservedError{"demo", earlier().Session}
	row := b.pending("demo", earlier(), localRoute(1))
	_, err := row.Reserve(me(), here(), row.Reservation)
	assert.Equal(t, want, err)
	_, err = b.idle(row.Verify(me(), "d"))
	assert.Equal(t, want, err)
	assert.Equal(t, Row{Name: "demo"}, b.commit(row.Release(me()), nil))
}

func TestAPublishedRowBecomesAReservationWithItsContentToFallBackOn(t *testing.T) {
	b, next := newBench(t), wanting("second", localRoute(2))
	want := b.publish(b.pending("demo", earlier(), localRoute(1)))
	row := b.commit(want.Reserve(me(), here(), next))
	want.State, want.Revision, want.Owner, want.Reservation = Pending, 3, me(), next
	assert.Equal(t, want, row)
	want.State, want.Revision, want.Reservation = Published, 4, Reservation{}
	assert.Equal(t, want, b.commit(row.Release(me()), nil))

	_, err := want.Reserve(me(), Place{Runtime: "docker"}, Reservation{})
	assert.ErrorContains(t, err, "cannot move")
}

func TestARepeatedWriteReturnsItsReceiptAndAStaleRevisionIsRefused(t *testing.T) {
	b := newBench(t)
	row := b.publish(b.pending("demo", me(), localRoute(1)))
	first := b.commit(row.Verify(me(), "one"), nil)
	again, err := b.idle(row.Verify(me(), "one"))
	require.NoError(t, err)
	assert.Equal(t, first, again)
	_, err = b.idle(row.Verify(me(), "two"))
	assert.ErrorIs(t, err, ErrStale)
}

func TestAdmitTakesOnlyThisAttemptsReservationForThisRoute(t *testing.T) {
	b, route := newBench(t), localRoute(1)
	b.pending("demo", me(), route)
	b.publish(b.pending("published", me(), localRoute(2)))
	b.commit(Row{Name: "port-only"}.Reserve(me(), here(), wanting("", localRoute(3))))
	for what, c := range map[string]struct {
		name  string
		owner Owner
		route Route
		want  error
	}{
		"another session":    {"demo", earlier(), route, &ReservedError{"demo", me().Session}},
		"an earlier attempt": {"demo", Owner{me().Session, 1}, route, ErrStale},
		"a later attempt":    {"demo", Owner{me().Session, 3}, route, ErrNotReserved},
		"another route":      {"demo", me(), localRoute(9), ErrNotReserved},
		"a published row":    {"published", me(), localRoute(2), ErrNotReserved},
		"no create":          {"port-only", me(), localRoute(3), ErrNotReserved},
		"no row":             {"missing", me(), route, ErrNotReserved},
	} {
		admitted, err := b.Admit(c.name, c.owner, c.route)
		assert.Equal(t, c.want, err, what)
		assert.Nil(t, admitted, what)
	}
}
