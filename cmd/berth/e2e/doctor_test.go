package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"berth/onboard"
	"berth/onboard/session"
	"berth/registry"
	"berth/testdata/testbed"
)

func diagnose(s *testbed.Site, status int, args ...string) (failed []onboard.Check) {
	s.T.Helper()
	var d onboard.Diagnosis
	require.NoError(s.T, json.Unmarshal([]byte(s.Run(status, append([]string{"doctor", "--json"}, args...)...).Stdout), &d))
	for _, c := range d.Checks {
		if c.Status == onboard.CheckFail {
			failed = append(failed, c)
		}
	}
	return failed
}

// damageJournal changes a byte before the tail, and returns the file as it then is.
func damageJournal(s *testbed.Site) string {
	path := journalPath(s, s.JSON(0, "status", "demo").Session)
	damaged := strings.Replace(contentOf(s.T, path), `"number":1`, `"number":7`, 1)
	require.NoError(s.T, os.WriteFile(path, []byte(damaged), 0o600))
	return damaged
}

func TestTheDoctorMendsStoredState(t *testing.T) {
	recreate := []string{"onboard", "demo", "--recreate-sandbox"}
	for _, fault := range []struct {
		name, check string
		inject      func(*testbed.Site) (keptAside string)
	}{
		{"a row cut short", "row", func(s *testbed.Site) string {
			require.NoError(s.T, os.WriteFile(rowPath(s), []byte(`{"version":`), 0o600))
			return `{"version":`
		}},
		{"a lost row", "row", func(s *testbed.Site) string {
			require.NoError(s.T, os.Remove(rowPath(s)))
			require.Equal(s.T, "row_lost", s.JSON(6, s.Line()...).Error.Code)
			return ""
		}},
		{"a damaged journal", "journal", damageJournal},
		{"a damaged journal during a recreate", "journal", func(s *testbed.Site) string {
			killBeforePublish(s, recreate...)
			return damageJournal(s)
		}},
		{"a reservation whose journal is gone", "reservation", func(s *testbed.Site) string {
			killBeforePublish(s, recreate...)
			require.NoError(s.T, os.Remove(journalPath(s, rowOf(s).Owner.Session)))
			return ""
		}},
		{"a stray sandbox", "strays", func(s *testbed.Site) string {
			killBeforePublish(s, recreate...)
			require.NoError(s.T, os.Remove(journalPath(s, rowOf(s).Owner.Session)))
			editRow(s, func(row *registry.Row) { row.State, row.Reservation = registry.Published, registry.Reservation{} })
			return ""
		}},
	} {
		t.Run(fault.name, func(t *testing.T) {
			testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
				id := withFiles(s)
				require.Empty(t, diagnose(s, 0))
				aside, state := fault.inject(s), s.State()

				failed := diagnose(s, 1)
				require.Len(t, failed, 1, "a root cause hides its symptoms")
				require.Equal(t, fault.check, failed[0].ID)
				require.Equal(t, state, s.State(), "without --fix it changes nothing")

				s.Run(0, failed[0].Remedy.Command[1:]...)
				require.Empty(t, diagnose(s, 0, "demo"))
				if aside != "" {
					kept := namesIn(s.Home.Damaged())
					require.Len(t, kept, 1)
					require.Equal(t, aside, contentOf(t, filepath.Join(s.Home.Damaged(), kept[0])))
				}
				s.Resume(0)
				require.Equal(t, id, requireConverged(s))
				require.Equal(t, planted, s.Sh(inventory))
			})
		})
	}
}

func TestFilesOutliveTheLossOfEveryRecord(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		withFiles(s)
		require.NoError(t, os.Remove(rowPath(s)))
		require.NoError(t, os.RemoveAll(s.Home.Sessions()))
		s.Run(0, s.JSON(6, s.Line()...).Error.Remedy.Command[1:]...)

		// Nor does giving up a create take files that were there before it.
		killBeforePublish(s, s.Line()...)
		s.Onboard("--fresh")
		requireConverged(s)
		require.Equal(t, planted, s.Sh(inventory))
	})
}

func TestTheDoctorLeavesNewerStateAlone(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	s.Onboard()
	require.NoError(t, os.WriteFile(rowPath(s), []byte(`{"kind":"row","version":99}`), 0o600))
	state := s.State()
	require.Contains(t, diagnose(s, 1, "demo", "--fix")[0].Detail, "newer")
	s.Run(6, "destroy", "demo", "--yes")
	require.Equal(t, state, s.State())
}

func TestARouteWithoutItsAuthorityIsRefusedAndReissued(t *testing.T) {
	t.Parallel()
	for cause, edit := range map[string]func(*registry.Route){
		`names the model "m2", but its receipt is for "m1"`: func(r *registry.Route) { r.Model = "m2" },
		"has no gateway port":                               func(r *registry.Route) { r.Local.GatewayPort = 0 },
		"has no runtime driver":                             func(r *registry.Route) { r.Local.Driver = "" },
		"has no receipt":                                    func(r *registry.Route) { r.Local = registry.Authority{} },
	} {
		for _, state := range []registry.State{registry.Published, registry.Pending} {
			t.Run(fmt.Sprint(state, " ", cause), func(t *testing.T) {
				t.Parallel()
				s := testbed.NewSite(t, testbed.OnBwrap)
				old := s.Onboard("--provider", "vllm").Sandbox.ID
				issued := rowOf(s).Settings.Route.Local
				if state == registry.Pending {
					killBeforePublish(s, "onboard", "demo", "--recreate-sandbox")
					require.Equal(t, issued, rowOf(s).Reservation.Settings.Route.Local)
					editRow(s, func(row *registry.Row) { edit(&row.Reservation.Settings.Route) })
				} else {
					editRow(s, func(row *registry.Row) { edit(&row.Settings.Route) })
				}
				stored, running := s.State(), s.Processes()

				failure := s.Resume(6, "--recreate-sandbox").Error
				require.Contains(t, failure.Cause, cause)
				require.Contains(t, failure.Message, "demo")
				require.Contains(t, onboard.Quote(failure.Remedy.Command...), "berth doctor demo")
				require.Equal(t, stored, s.State())
				require.Equal(t, running, s.Processes())

				s.Run(0, failure.Remedy.Command[1:]...)
				require.Equal(t, onboard.Skip, actionOf(s.Resume(0, "--recreate-sandbox"), session.Inference))
				require.NotEqual(t, old, requireConverged(s))
				require.NoError(t, rowOf(s).CheckAuthority())
			})
		}
	}
}

func TestARowRebuiltFromACutJournalNeverGivesUpTheFiles(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	withFiles(s)
	path := journalPath(s, rowOf(s).Owner.Session)
	before, _, _ := strings.Cut(contentOf(t, path), `"state":"published"`)
	require.NoError(t, os.WriteFile(path, []byte(before), 0o600))
	require.NoError(t, os.Truncate(rowPath(s), 50))
	s.Run(0, "doctor", "demo", "--fix")
	s.Onboard("--fresh")
	require.Equal(t, planted, s.Sh(inventory))
}
