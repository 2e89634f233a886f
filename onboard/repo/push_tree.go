package repo

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"berth/journal"
	"berth/journal/crash"
	"berth/onboard/repo/internal/git"
	"berth/onboard/repo/internal/survey"
	"berth/runtime/gitfile"
)

const (
	// hostRefs has the host's branches in the clone.
	hostRefs = "refs/remotes/host/"
	// pinnedRefs keep the commits of a submodule that its parent names and that no branch has. Without a ref,
	// `git submodule update` would try to download such a commit.
	pinnedRefs = "refs/berth/pushed/"
)

// holdingsScript prints the refs of the repository $1, the commits at which its history is cut, and its LFS content.
const holdingsScript = `
if [ ! -e "$1/.git" ]; then echo absent; exit; fi
cd "$1"
git for-each-ref --format='ref %(objectname) %(refname)'
folder=$(git rev-parse --git-common-dir)
if [ -f "$folder/shallow" ]; then sed 's/^/shallow /' "$folder/shallow"; fi
if [ -d "$folder/lfs/objects" ]; then find "$folder/lfs/objects" -type f | sed 's|.*/|lfs |'; fi`

// receivePackScript reads a pack. $1 says whether it comes from a partial repository.
const receivePackScript = `
if "$1"; then git index-pack --stdin --promisor; else git index-pack --stdin; fi >/dev/null`

// receiveLFSScript unpacks LFS content aside and then moves it, since half a file in its place would count as whole.
// It adds the settings $1 if the repository had no filter yet.
const receiveLFSScript = `
cd "$(git rev-parse --git-common-dir)"
rm -rf berth-push; mkdir berth-push
tar -xof - -C berth-push
if [ ! -f lfs/filter.sh ]; then printf '\n%s' "$1" >>config; fi
(cd berth-push && find . -type f) | while read -r file; do
	mkdir -p "${file%/*}"; mv "berth-push/$file" "$file"
done
rm -rf berth-push`

// A pushedTree is the repository or one of its submodules, during a push. Its refs are those that it is to get.
type pushedTree struct {
	*part
	inside git.Inside

	has    holdings
	cuts   []string // the new commits whose parents the host does not have
	wanted string   // what to send, as input for git
}

// holdings are what a repository in the sandbox says that it has. A lie only leaves the liar with less.
type holdings struct {
	refs         map[string]string // ids by name
	shallow, lfs map[string]bool
}

func readHoldings(ctx context.Context, inside git.Inside) (holdings, error) {
	listed, err := git.Output(ctx, script{git.Inside{Guest: inside.Guest, Dir: "/"}, holdingsScript}, inside.Dir)
	if listed == "absent" {
		return holdings{}, survey.ErrAbsent
	}

	has := holdings{refs: map[string]string{}, shallow: map[string]bool{}, lfs: map[string]bool{}}
	for line := range strings.Lines(listed) {
		switch words := strings.Fields(line); {
		case len(words) < 2 || !isObjectID(words[1]):
		case words[0] == "ref" && len(words) == 3:
			has.refs[words[2]] = words[1]
		case words[0] == "shallow":
			has.shallow[words[1]] = true
		case words[0] == "lfs":
			has.lfs[words[1]] = true
		}
	}
	return has, err
}

// A script is a git.Runner that runs a shell script in the sandbox.
type script struct {
	inside git.Inside
	text   string
}

func (s script) Run(ctx context.Context, c git.Command) error { return s.inside.Script(ctx, s.text, c) }

func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// plan works out what to send, and returns the new commits. named are the commits that the tree's parent needs of it.
// private are the files that no sandbox may get.
func (t *pushedTree) plan(ctx context.Context, named, private []string) (commits string, err error) {
	if err := t.readBranches(ctx); err != nil {
		return "", err
	}
	if err := t.pin(ctx, named); err != nil {
		return "", err
	}
	if err := t.keepOut(ctx, private); err != nil {
		return "", err
	}

	ownCuts, err := t.cutHistory(ctx)
	if err != nil {
		return "", err
	}
	common, err := commitsAmong(ctx, t.git, slices.Collect(maps.Values(t.has.refs)))
	if err != nil {
		return "", err
	}
	wanted := t.tips() + revisions(nil, common)
	if commits, err = git.Feed(ctx, t.git, wanted, "rev-list", "--stdin"); commits != "" {
		t.wanted = wanted
	}
	t.cuts = slices.DeleteFunc(ownCuts, func(id string) bool {
		return t.has.shallow[id] || !strings.Contains(commits, id)
	})
	return commits, err
}

// pin adds a ref for each of the commits that the host has and no branch does, unless it lies behind another of them.
func (t *pushedTree) pin(ctx context.Context, named []string) error {
	named, err := commitsAmong(ctx, t.git, named)
	if err != nil || len(named) == 0 {
		return err
	}
	listed, err := git.Feed(ctx, t.git, revisions(named, strings.Fields(t.tips())), "rev-list", "--parents", "--stdin")

	// A commit is listed once by itself, and once more for each child.
	mentions := map[string]int{}
	for id := range strings.FieldsSeq(listed) {
		mentions[id]++
	}
	for line := range strings.Lines(listed) {
		if id := strings.Fields(line)[0]; mentions[id] == 1 {
			t.refs = append(t.refs, ref{id: id, name: pinnedRefs + id})
		}
	}
	return err
}

// cutHistory returns the commits at which the host's history is cut. From then on the tree's git also stops where the
// sandbox's is, or it would take it that the sandbox has all that lies behind.
func (t *pushedTree) cutHistory(ctx context.Context) ([]string, error) {
	own, err := os.ReadFile(t.common + "/shallow")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	theirs, err := commitsAmong(ctx, t.git, slices.Collect(maps.Keys(t.has.shallow)))
	if err == nil && len(theirs) > 0 {
		file := t.store + "/shallow-of-push"
		t.git = t.git.With("GIT_SHALLOW_FILE=" + file)
		err = journal.WriteFile(file, []byte(revisions(append(theirs, strings.Fields(string(own))...), nil)))
	}
	return strings.Fields(string(own)), err
}

// submoduleCommits returns, by path, the commits to which some of the given commits move a submodule.
func (t *pushedTree) submoduleCommits(ctx context.Context, commits string) (map[string][]string, error) {
	named := map[string][]string{}
	if commits == "" || !present(t.Top+"/.gitmodules") {
		return named, nil
	}
	changes, err := git.Feed(ctx, t.git, commits+"\n", "diff-tree", "--stdin", "-r", "-c", "-z", "--raw",
		"--root", "--no-commit-id", "--no-renames", "--ignore-submodules=none")

	// A change is its modes, its ids and its status, and then its path. The last mode and id are the new ones.
	fields := strings.Split(changes, "\x00")
	for i := 0; i+1 < len(fields); i += 2 {
		words := strings.Fields(fields[i])
		if n := len(words); n >= 5 && words[n/2-1] == modeSubmodule {
			named[fields[i+1]] = append(named[fields[i+1]], words[n-2])
		}
	}
	return named, err
}

// send delivers the objects first and moves the refs last, so a push that is cut short leaves no ref without them.
func (t *pushedTree) send(ctx context.Context) error {
	if err := t.sendLFS(ctx); err != nil {
		return err
	}
	if t.wanted != "" {
		err := stream(ctx, t.inside, receivePackScript, []string{strconv.FormatBool(t.settings.partial())},
			func(ctx context.Context, to io.Writer) error {
				pack := git.Command{Args: t.packObjects("--stdout"), Stdin: strings.NewReader(t.wanted), Stdout: to}
				return t.git.Run(ctx, pack)
			})
		if err != nil {
			return err
		}
	}
	if len(t.cuts) > 0 {
		cut := script{t.inside, `cat >>"$(git rev-parse --git-common-dir)/shallow"`}
		if _, err := git.Feed(ctx, cut, revisions(t.cuts, nil)); err != nil {
			return err
		}
	}
	if err := recordPushed(t.store, t.refs); err != nil {
		return err
	}
	crash.Point("before pushed refs")
	return t.moveRefs(ctx)
}

func (t *pushedTree) sendLFS(ctx context.Context) error {
	dir := t.usersLFSFolder()
	if !present(dir) {
		return nil
	}
	setup := []string{gitfile.FormatConfig(lfsSettings())}
	return stream(ctx, t.inside, receiveLFSScript, setup, func(_ context.Context, to io.Writer) error {
		archive := tar.NewWriter(to)
		filter := strings.NewReader(lfsFilter)
		if err := addToArchive(archive, "lfs/filter.sh", filter.Size(), filter); err != nil {
			return err
		}
		return errors.Join(addLFSContent(archive, dir, t.has.lfs), archive.Close())
	})
}

// changes compares the host's branches with those that the sandbox had, in order.
func (t *pushedTree) changes() []PushedBranch {
	branches := map[string]PushedBranch{}
	for name, id := range t.has.refs {
		if branch, found := strings.CutPrefix(name, hostRefs); found {
			branches[branch] = PushedBranch{Branch: branch, Was: id}
		}
	}
	for _, r := range t.refs {
		if branch, found := strings.CutPrefix(r.name, hostRefs); found {
			branches[branch] = PushedBranch{Branch: branch, Commit: r.id, Was: t.has.refs[r.name]}
		}
	}

	changed := []PushedBranch{}
	for _, name := range slices.Sorted(maps.Keys(branches)) {
		if b := branches[name]; b.Commit != b.Was {
			changed = append(changed, b)
		}
	}
	return changed
}

func (t *pushedTree) moveRefs(ctx context.Context) error {
	var deletions, updates strings.Builder
	for _, b := range t.changes() {
		if b.Commit == "" {
			fmt.Fprintf(&deletions, "delete %s\x00\x00", hostRefs+b.Branch)
		}
	}
	for _, r := range t.refs {
		if t.has.refs[r.name] != r.id {
			fmt.Fprintf(&updates, "update %s\x00%s\x00\x00", r.name, r.id)
		}
	}

	// One transaction cannot replace the branch a with a/b. --no-deref keeps a symbolic ref from moving a branch of
	// the agent's.
	for _, input := range []string{deletions.String(), updates.String()} {
		if input == "" {
			continue
		}
		_, err := git.Feed(ctx, t.inside, input, "update-ref", "-m", "berth push", "--no-deref", "-z", "--stdin")
		if err != nil {
			return err
		}
	}
	return nil
}
