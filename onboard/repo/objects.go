package repo

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"berth/onboard/repo/internal/git"
)

// berthEmail signs the commits for which there is no author.
const berthEmail = "berth@localhost"

// asBerth returns a Host whose commits are Berth's.
func asBerth(host git.Host) git.Host {
	return host.With("GIT_AUTHOR_NAME=Berth", "GIT_AUTHOR_EMAIL="+berthEmail,
		"GIT_COMMITTER_NAME=Berth", "GIT_COMMITTER_EMAIL="+berthEmail)
}

func commitTree(ctx context.Context, host git.Host, tree string, parents []string, message string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", "-m", message, tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return git.Output(ctx, host, args...)
}

func (w *work) treeOf(ctx context.Context, commit string) (string, error) {
	return git.Output(ctx, w.bare, "rev-parse", "--verify", commit+"^{tree}")
}

// reaches reports whether ancestor is the commit or in its history.
func (w *work) reaches(ctx context.Context, commit, ancestor string) bool {
	_, err := git.Output(ctx, w.borrowed, "merge-base", "--is-ancestor", ancestor, commit)
	return err == nil
}

// scratchIndex returns a Host with an empty index of its own.
func (w *work) scratchIndex(name string) git.Host {
	return w.borrowed.With("GIT_INDEX_FILE="+filepath.Join(w.incoming, name), "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=core.splitIndex", "GIT_CONFIG_VALUE_0=false",
		"GIT_CONFIG_KEY_1=core.sparseCheckout", "GIT_CONFIG_VALUE_1=false")
}

// editTree returns a tree that is another with some changes made to it.
func (w *work) editTree(ctx context.Context, tree string, changes []change) (string, error) {
	index := w.scratchIndex("edit-index")
	if _, err := git.Output(ctx, index, "read-tree", tree); err != nil {
		return "", err
	}
	if err := stage(ctx, index, changes); err != nil {
		return "", err
	}
	return git.Output(ctx, index, "write-tree", "--missing-ok")
}

// stage puts the new side of each change in an index.
func stage(ctx context.Context, index git.Host, changes []change) error {
	var entries strings.Builder
	for _, c := range changes {
		fmt.Fprintf(&entries, "%s %s\t%s\x00", c.to.mode, c.to.id, c.path)
	}
	_, err := git.Feed(ctx, index, entries.String(), "update-index", "-z", "--index-info")
	return err
}

// revisions is the input that has git walk from ids, and stop at what known reaches.
func revisions(ids, known []string) string {
	var input strings.Builder
	for _, id := range ids {
		input.WriteString(id + "\n")
	}
	for _, id := range known {
		input.WriteString("^" + id + "\n")
	}
	return input.String()
}

// commitsAmong returns those of the ids that are commits of the host's.
func commitsAmong(ctx context.Context, host git.Host, ids []string) (commits []string, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	listed, err := git.Feed(ctx, host, revisions(ids, nil), "cat-file", "--batch-check=%(objecttype) %(objectname)")
	for line := range strings.Lines(listed) {
		if id, found := strings.CutPrefix(strings.TrimSpace(line), "commit "); found {
			commits = append(commits, id)
		}
	}
	return commits, err
}
