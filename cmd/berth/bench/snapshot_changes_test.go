package bench

import (
	"fmt"
	"testing"
	"time"

	"berth/onboard/testbed"
)

// BenchmarkSnapshotOfChanges snapshots a repository of 20,000 files again and again, as checkpoints do. The peer is
// the host's `git status` on a copy, since Docker's image has no git.
func BenchmarkSnapshotOfChanges(b *testing.B) {
	testbed.NeedProgram(b, "git")
	onBoth(b, func(b *testing.B, s *testbed.Site) {
		shell(s, `mkdir project; cd project
			for d in $(seq 200); do mkdir $d; (cd $d; head -c 400000 /dev/urandom | split -b 4000); done
			git init -q; git -c core.bigFileThreshold=1 -c core.compression=0 add -A # straight into one pack
			git -c user.name=t -c user.email=t@example.test -c gc.auto=0 commit -qm all`)
		s.Onboard()
		s.Run(0, "cp", s.Dir+"/project", "demo:/workspace/project")

		create := func(tag string) { s.Run(0, "snapshot", "create", "demo", tag, "--replace") }
		var round int
		change := func() {
			round++
			s.Sh(fmt.Sprintf("for d in 7 70 170; do echo %d >>project/$d/xaa; done", round))
		}
		measure := func(when string) {
			times := turnAbout(5,
				whole(func() { shell(s, "git -C project status --short") }),
				func() time.Duration { change(); return timed(func() { create("latest") }) },
				whole(func() { create("latest") }),
			)
			noteRatio("snapshot of no change, "+when+", "+s.Runtime, times[2], "git status", times[0], noGoal)
			noteRatio("snapshot of 3 changed files, "+when+", "+s.Runtime, times[1], "git status", times[0], noGoal)
		}

		create("first")
		measure("1 kept")
		for i := range 20 {
			change()
			create(fmt.Sprint("kept-", i))
		}
		measure("21 kept")
	})
}
