//go:build vm

package vm

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/testbed"
)

// A scenario is a command during which the power fails. One real cut serves every case: before it, each case runs
// the command on its own disk as far as its own crash point.
type scenario struct {
	name string
	// stride is how far apart its crash points are, unless BERTH_TEST_POINTS is "all".
	stride int
	// points, if set, are taken in place of that sample.
	points []crashPoint
	// startUp, if set, starts what the scenario needs after each boot.
	startUp func(s *testbed.Site)
	// prepare returns the command. All that it writes is synced.
	prepare func(s *testbed.Site) []string
	// check runs after the cut. If the command had reported success, nothing that it did may be lost.
	check func(s *testbed.Site, succeeded bool)
}

// A crashPoint is the nth of those whose names have a text. The zero value is never reached.
type crashPoint struct {
	named string
	n     int
}

// A cutCase is what the test after the cut has to know of a disk. It is stored beside the disk.
type cutCase struct {
	Disk      disk
	Scenario  string
	Instant   string
	Succeeded bool
}

func (c cutCase) save(t *testing.T) {
	text, err := json.Marshal(c)
	require.NoError(t, err)
	writeSynced(t, string(c.Disk)+".json", text)
}

func casesOf(t *testing.T, scenario string) (cases []cutCase) {
	paths, err := filepath.Glob(disksDir + "/*.json")
	require.NoError(t, err)
	for _, path := range paths {
		var c cutCase
		require.NoError(t, json.Unmarshal([]byte(harness.ContentOf(t, path)), &c))
		if c.Scenario == scenario {
			cases = append(cases, c)
		}
	}
	return cases
}

func (sc scenario) siteOn(t *testing.T, d disk) *testbed.Site {
	s := lastingSite(t, string(d))
	if sc.startUp != nil {
		sc.startUp(s)
	}
	return s
}

// runUpTo runs the command on a new disk, as far as a crash point or to its end.
func (sc scenario) runUpTo(t *testing.T, point crashPoint, commitJournal bool) (succeeded bool) {
	d := newDisk(t)
	s := sc.siteOn(t, d)
	command := sc.prepare(s)
	d.syncAll(t)

	crashing := harness.CrashingAt(s, "BERTH_CRASH_ON="+point.named, fmt.Sprint("BERTH_CRASH_AT=", point.n))
	outcome := crashing.Try(command...)
	require.Contains(t, []int{0, -1}, outcome.Status, outcome.Stderr)
	c := cutCase{Disk: d, Scenario: sc.name, Instant: "after success", Succeeded: outcome.Status == 0}
	if !c.Succeeded {
		_, name, _ := strings.Cut(outcome.Stderr, "crash point: ")
		c.Instant = fmt.Sprintf("%d %.50s", point.n, strings.ReplaceAll(strings.TrimSpace(name), "/", " "))
	}

	d.writeControl(t)
	if commitJournal {
		d.commitJournal(t)
		c.Instant += " and a commit"
	}
	c.save(t)
	return c.Succeeded
}

func TestBeforeTheCut(t *testing.T) {
	for _, sc := range scenarios() {
		t.Run(sc.name, func(t *testing.T) {
			t.Parallel()
			if sc.points != nil && !harness.EveryCrashPoint() {
				for _, point := range sc.points {
					require.False(t, sc.runUpTo(t, point, true), "the command never came to %v", point)
				}
				sc.runUpTo(t, crashPoint{}, false)
				return
			}

			// A commit of the journal can expose one fault and hide another, so the points take turns at it.
			stride, commitJournal := harness.Sampled(sc.stride), true
			for n := stride; !sc.runUpTo(t, crashPoint{n: n}, commitJournal); n += stride {
				commitJournal = !commitJournal
			}
			sc.runUpTo(t, crashPoint{}, !commitJournal)
		})
	}
}

func TestAfterTheCut(t *testing.T) {
	for _, sc := range scenarios() {
		t.Run(sc.name, func(t *testing.T) {
			t.Parallel()
			cases := casesOf(t, sc.name)
			require.Greater(t, len(cases), 2, "the binary has its crash points")

			for _, c := range cases {
				t.Run(c.Instant, func(t *testing.T) {
					t.Parallel()
					c.Disk.mount(t)
					c.Disk.requireControlIsLost(t)

					s := sc.siteOn(t, c.Disk)
					sc.check(s, c.Succeeded)
					// Looking for unpulled work can pass its limit of a minute, under emulation on a busy machine.
					s.Run(0, "destroy", "--all", "--yes", "--discard")
					harness.RequireNothingLeft(s)
				})
			}
		})
	}
}
