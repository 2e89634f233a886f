package repository

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/repo"
	"berth/onboard/testbed"
)

// handedOver returns a sandbox on bubblewrap with a clone of a repository in which script has run.
func handedOver(t *testing.T, script string) *testbed.Site {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	s.Onboard(repoFlags(s, newRepository(s, script))...)
	return s
}

// atHome runs a script in the user's repository.
func atHome(s *testbed.Site, script string, needed ...string) string {
	s.T.Helper()
	return harness.HostScript(s, "cd app\n"+script, append(needed, "git")...)
}

func pullJSON(s *testbed.Site, flags ...string) (pulled repo.Pulled) {
	s.T.Helper()
	printed := s.Run(0, append([]string{"pull", "demo", "--json"}, flags...)...).Stdout
	require.NoError(s.T, json.Unmarshal([]byte(printed), &pulled))
	return pulled
}

func diffText(s *testbed.Site) string { return s.Run(0, "diff", "demo").Stdout }

const usersView = "git status --short --ignored; git rev-parse HEAD; cat a.txt .git/config; ls .git/hooks"

func TestWorkComesBackAsABranchAndNothingElseChanges(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		s.Onboard(repoFlags(s, newRepository(s, ""))...)
		atHome(s, `printf '#!/bin/sh\ntouch ran\n' > .git/hooks/reference-transaction; chmod +x .git/hooks/reference-transaction`)
		before := atHome(s, usersView)
		require.Empty(t, diffText(s))

		s.Sh(`git checkout -qb topic; echo t > t.txt; git add .; git commit -qm topic; git tag -am v1 v1; git checkout -q main
			echo s >> a.txt; git stash -q; echo s2 >> a.txt; git stash -q
			git worktree add -q --detach ../side; echo w > ../side/w.txt
			git checkout -q --detach; echo committed > b.txt; git add b.txt; git commit -qm second
			echo staged > c.txt; git add c.txt; echo loose > c.txt; echo x > .envrc
			git update-index --assume-unchanged a.txt; echo hidden >> a.txt`)
		const agentsView = "cksum .git/index .git/HEAD; git count-objects; ls .git"
		inside := s.Sh(agentsView)
		require.Regexp(t, `(?s)\+hidden.*\+committed.*\+loose`, diffText(s))
		require.Equal(t, inside, s.Sh(agentsView))

		s.Run(0, "stop", "demo")
		require.Contains(t, s.Run(0, "diff", "demo", "--stat").Stdout, "4 files changed, +4 -0")
		pulled := pullJSON(s)
		require.Equal(t, []string{"git", "merge", "berth/demo"}, pulled.Next)
		require.Equal(t, ".envrc", pulled.Cautions[0].Path)
		require.Equal(t, "committed\nloose\nsecond\n",
			atHome(s, "git show berth/demo:b.txt berth/demo:c.txt; git log -1 --format=%s berth/demo^"))
		require.Regexp(t, `^refs/berth/demo/heads/topic \S+/staged/\w+ (\S+/stashes/\w+ ){2}\S+/tags/v1 \S+/worktrees/\w+$`,
			strings.Join(pulled.Kept, " "))
		require.Equal(t, before, atHome(s, usersView))
		atHome(s, "git fsck --strict")

		again := pullJSON(s)
		require.False(t, again.Moved)
		require.Equal(t, pulled.Commit, again.Commit)
	})
}

func TestEachPullMergesCleanlyOnTheOneBefore(t *testing.T) {
	s := handedOver(t, "")
	for _, work := range []string{"echo 1 > n", "echo 2 > n; git add n; git commit -qm n", "echo 3 > n; git commit -qa --amend -m m"} {
		s.Sh(work)
		pullJSON(s)
		require.Equal(t, s.Sh("cat n"), atHome(s, "git merge -q --ff-only berth/demo; cat n"))
		require.Empty(t, pullJSON(s).Next)
	}
}

func TestPullLeavesABranchThatIsTheUsersAlone(t *testing.T) {
	s := handedOver(t, "")
	s.Sh("echo 1 > b; git add b; git commit -qm b; git branch x")
	pullJSON(s)
	s.Sh("git commit -q --amend -m rewritten; git branch -qD x; git branch x/y")
	require.True(t, pullJSON(s).Moved)

	atHome(s, "git checkout -q berth/demo")
	s.Sh("echo 2 > c")
	require.Contains(t, s.JSON(4, "pull", "demo").Error.Message, "is checked out")
	atHome(s, "echo mine > m; git add m; git commit -qm mine; git checkout -q main")
	require.Equal(t, "branch_in_use", s.JSON(4, "pull", "demo").Error.Code)
	require.Equal(t, "mine\n", atHome(s, "git log -1 --format=%s berth/demo"))

	atHome(s, "git checkout -q berth/demo; git merge -q --no-edit refs/berth/demo/latest; test -f c")
	require.False(t, pullJSON(s).Moved)
}

func TestALaterSandboxOfTheSameNameLosesNothingOfTheFirst(t *testing.T) {
	s := handedOver(t, "")
	s.Sh("echo 1 > b")
	first := pullJSON(s).Commit
	s.Run(0, "destroy", "demo", "--yes")
	s.Onboard(repoFlags(s, "app")...)
	s.Sh("echo 2 > c")
	s.Run(4, "pull", "demo")
	require.Equal(t, first+"\n"+first+"\n", atHome(s, "git rev-parse berth/demo refs/berth/demo/earlier/"+first[:12]))
}

func TestADiffHidesNothingCannotDriveATerminalAndApplies(t *testing.T) {
	s := handedOver(t, "")
	s.Sh(`echo '* -diff' > .gitattributes; printf 'a\033[2Jb\302\233\342\200\256\rc\n' > "$(printf 'e\033x')"
		printf '\0\1' > bin; echo plain >> a.txt`)
	text := diffText(s)
	require.Contains(t, text, "\n+plain\n")
	require.Contains(t, text, "\n# +a<U+001B>[2Jb<U+009B><U+202E><U+000D>c\n")
	require.NotRegexp(t, "[\x1b\r\u009b\u202e]", text+s.Run(0, "diff", "demo", "--stat").Stdout)
	s.Write("patch", text)
	require.Equal(t, s.Sh("cat a.txt bin e*"), atHome(s, "git apply ../patch; cat a.txt bin e*"))

	// The settings of a repository around the current folder may be an agent's, and choose no program.
	s.Write(".git/HEAD", "ref: refs/heads/main\n")
	s.Write(".git/objects/info/packs", "")
	s.Write(".git/refs/heads/.keep", "")
	s.Write(".git/config", "[core]\npager = sed s/^/local:/\n")
	paged := harness.StartInTerminal(t, s.With("PAGER=sed s/^/paged:/", "TERM=xterm"), "diff", "demo")
	paged.Expect("paged:")
	paged.Ends(0)
	require.Contains(t, paged.Shown(), "+a<U+001B>[2Jb")
}

func TestObjectsThatGitRejectsNeverReachTheRepository(t *testing.T) {
	s := handedOver(t, "")
	before := atHome(s, "git count-objects -v; git show-ref")
	s.Sh(`tree=$(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a.txt) | git mktree)
		git update-ref refs/heads/bad $(git commit-tree -m bad $tree)`)
	failure := s.JSON(1, "pull", "demo").Error
	require.Equal(t, "work_unreadable", failure.Code)
	require.Contains(t, failure.Message, "hasDotgit")
	require.Equal(t, before, atHome(s, "git count-objects -v; git show-ref"))
}

func TestApplyMergesWithTheUsersWorkAndMovesTheBase(t *testing.T) {
	s := handedOver(t, `git config core.autocrlf true; seq 9 > n; mkdir d; echo x > d/x; echo f > f; git add .; git commit -qm more
		rm n; git checkout -q n; chmod 600 n; echo draft > notes`)
	require.Empty(t, diffText(s))
	s.Sh("sed -i s/9/nine/ n; rm -r d f; echo file > d; mkdir f; ln -s ../n f/l; chmod +x a.txt; echo more >> notes; echo notes >> .gitignore")
	atHome(s, "sed -i s/1/one/ n")
	require.Equal(t, []string{"berth", "pull", "demo", "--apply"}, pullJSON(s).Next)

	pullJSON(s, "--apply")
	require.Equal(t, "one\r\nnine\r\nfile\r\n../n\n600\n",
		atHome(s, "sed -n '1p;$p' n; cat d; readlink f/l; stat -c %a n; test -x a.txt; grep -q more notes; git diff --cached --quiet"))
	require.Empty(t, diffText(s))
	require.NotContains(t, atHome(s, "ls -A; git gc -q --prune=now"), ".berth")

	s.Sh("echo later > later")
	require.Len(t, pullJSON(s, "--apply").Files, 1)
}

func TestApplyChangesNothingIfAnythingIsInTheWay(t *testing.T) {
	s := handedOver(t, "echo secret > .env")
	s.Sh("echo fine > fine; echo x > .env; git add -f .env; echo x > loose; mkdir out; echo x > out/x; echo agent > a.txt")
	atHome(s, "echo mine > loose; mkdir ../outside; ln -s ../outside out; echo user > a.txt")
	const view = "ls -A . ../outside; cat .env loose a.txt"
	before := atHome(s, view)
	require.Contains(t, s.JSON(4, "pull", "demo", "--apply").Error.Message, `".env", "a.txt", "loose" and "out"`)
	require.Equal(t, before, atHome(s, view))
	require.Contains(t, s.Run(0, "pull", "demo").Stderr, ".env: your git ignores")
}

func TestSubmodulesComeBack(t *testing.T) {
	s := handedOver(t, `git init -q ../lib; (cd ../lib; echo lib > l; git add l; git commit -qm lib)
		git submodule -q add ../lib lib; git commit -qm lib`)
	require.Empty(t, diffText(s))
	s.Sh("cd lib; echo two >> l; git commit -qam two; echo loose > m; git init -q ../nested; touch ../nested/x")
	o := s.Run(0, "diff", "demo")
	require.Regexp(t, `(?s)b/lib/l.*\+two.*b/lib/m`, o.Stdout)
	require.Contains(t, o.Stdout, "b/nested/x")

	require.Equal(t, []string{"lib"}, pullJSON(s).Submodules)
	require.False(t, pullJSON(s).Moved)
	require.Equal(t, "lib\ntwo\nloose\n", atHome(s, "git merge -q berth/demo; git submodule -q update --no-fetch; cat lib/l lib/m"))
	s.Sh("echo applied > lib/n")
	pullJSON(s, "--apply")
	require.Equal(t, "applied\n", atHome(s, "cat lib/n"))
	require.Empty(t, diffText(s))
}

func TestLargeFilesComeBackIfTheyMatchTheirDigest(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	dir := newRepository(s, "")
	atHome(s, "git lfs install --skip-repo; git lfs track '*.big'; seq 900 > a.big; git add .; git commit -qm big; seq 800 > b.big", "git-lfs")
	s.Onboard(repoFlags(s, dir)...)
	require.Empty(t, diffText(s))

	const object = `.git/lfs/objects/*/*/$(seq 700 | sha256sum | cut -c-64)`
	s.Sh("seq 700 > c.big; git add c.big; git commit -qm c; git rm -q c.big; git commit -qm gone; sed -i s/1/2/ " + object)
	require.Contains(t, s.JSON(1, "pull", "demo").Error.Message, "does not match its digest")

	s.Sh("seq 700 | tee " + object + "; seq 600 > a.big")
	pullJSON(s, "--apply")
	require.Equal(t, "600\n800\n", atHome(s, "tail -qn1 a.big b.big"))
}

func TestRepositoriesOfOtherShapesAreReviewedAndPulled(t *testing.T) {
	for shape, script := range map[string]string{
		"no commit": "rm -rf .git; git init -q",
		"sha256":    "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first",
		"shallow":   "git commit -qm 2 --allow-empty; cd ..; mv app full; git clone -q --depth 1 file://$PWD/full app",
		"partial": "echo 2 > a.txt; git commit -qam 2; git config uploadpack.allowFilter true; cd ..; mv app full\n" +
			"git clone -q --filter=blob:none file://$PWD/full app",
		"worktree": "cd ..; mv app full; git -C full worktree add -q ../app",
	} {
		t.Run(shape, func(t *testing.T) {
			s := handedOver(t, script)
			require.Empty(t, diffText(s))
			s.Sh("echo b > b; git add b; git commit -qm b; echo c > c")
			pullJSON(s)
			pullJSON(s, "--apply")
			require.Equal(t, "b\nc\nb\nc\n", atHome(s, "git show berth/demo:b berth/demo:c; cat b c"))
		})
	}
}

func TestWorkIsPulledAfterTheUserHasPrunedWhatWasHandedOver(t *testing.T) {
	s := handedOver(t, "echo old > old; git add old; git commit -qm old")
	atHome(s, "git reset -q --hard HEAD^; git reflog expire --expire=now --all; git gc -q --prune=now")
	s.Sh("echo c > c")
	require.Len(t, pullJSON(s).Files, 1)
	require.Equal(t, "old\n", atHome(s, "git fsck --no-dangling; git show berth/demo:old"))
}

func TestThreeAgentsGiveThreeBranchesAtOnce(t *testing.T) {
	s := handedOver(t, "")
	names := []string{"demo", "two", "three"}
	for _, name := range names[1:] {
		s.Run(0, "onboard", name, "--provider", "echo", "--runtime", "bwrap", "--repo", "app")
	}
	var pulls sync.WaitGroup
	for _, name := range names {
		s.Run(0, "exec", name, "--", "touch", name)
		pulls.Go(func() {
			o := s.Try("pull", name)
			assert.Zero(t, o.Status, o.Stderr)
		})
	}
	pulls.Wait()
	atHome(s, "git merge -q --no-edit berth/demo berth/two berth/three; ls demo two three")
}

func TestAKillAtAnyPointOfAPullOrAnApplyLosesNothing(t *testing.T) {
	for _, flags := range [][]string{nil, {"--apply"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			s := handedOver(t, "")
			command := append([]string{"pull", "demo"}, flags...)
			const view = "ls -A; cat a.txt"
			for n, killed := 1, true; killed; n++ {
				before := atHome(s, view)
				s.Sh(fmt.Sprintf("rm -f n*; echo %d > n%[1]d; echo %[1]d > a.txt; git add .; git commit -qm %[1]d; touch o%[1]d", n))
				killed = harness.KillAt(s, n, command)

				// Whichever command comes next, it finds all of the changes or none.
				if diffText(s) == "" {
					require.Equal(t, s.Sh(view), atHome(s, view))
				} else {
					require.Equal(t, before, atHome(s, view))
				}
				pulled := pullJSON(s, flags...)
				require.Equal(t, s.Sh("cat a.txt"), atHome(s, "git fsck --no-dangling; git show "+pulled.Commit+":a.txt"))
				require.True(t, killed || n > 6, "only %d crash points", n)
			}
		})
	}
}

func TestEachKindOfWorkIsUnpulledUntilItIsPulled(t *testing.T) {
	s := handedOver(t, `git init -q ../lib; git -C ../lib commit -qm lib --allow-empty; git submodule -q add ../lib lib
		git commit -qm lib; git branch old; echo mine >> a.txt; git add a.txt; echo more >> a.txt`)
	const commit = "$(git commit-tree -p HEAD -m $(date +%N) HEAD^{tree})"
	for _, kind := range [][2]string{
		{"echo x > x", "uncommitted changes"},
		{"git checkout -q --detach; git add .; git commit -qm x", "1 commit"},
		{"git branch topic " + commit, "the branch topic"},
		{"git tag -am v1 v1", "the tag v1"},
		{"echo y > x; git stash -q", "stashed changes"},
		{"echo z > x; git add x; git show HEAD:x > x", "staged changes"},
		{"git worktree add -q --detach ../side; touch ../side/w", "work in another worktree"},
		{"touch lib/l", "uncommitted changes in the submodule lib"},
	} {
		s.Sh(kind[0])
		require.Contains(t, s.JSON(4, "destroy", "demo", "--yes").Error.Message, kind[1])
		pullJSON(s)
	}
	s.Run(0, "destroy", "demo", "--yes")
}

func TestATreeOfTooManyPathsIsRefused(t *testing.T) {
	s := handedOver(t, "")
	// Each level has ten names for the one below. A stand-in for git then says that this is the working tree.
	tree := s.Sh(`entry="100644 blob $(git rev-parse HEAD:a.txt)"
		for level in $(seq 9); do
			id=$(for name in $(seq 10); do printf '%s\t%s\n' "$entry" $name; done | git mktree); entry="040000 tree $id"
		done; printf %s $id`)
	s.Sh(`mkdir ../bin; printf '#!/bin/sh\ncase "$*" in *write-tree*) echo ` + tree + `;; *) exec /usr/bin/git "$@";; esac\n' > ../bin/git
		chmod +x ../bin/git`)
	s.Resume(0, "--env", "PATH=/workspace/bin:/usr/bin:/bin", "--recreate-sandbox")
	require.Contains(t, s.JSON(1, "diff", "demo").Error.Message, "over the limit of 2000000 paths")
}
