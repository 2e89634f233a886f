package repo

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"berth/journal"
	"berth/onboard/repo/internal/git"
)

// recordPushed adds refs to those that a store lists as handed over, so that they never count as the agent's work.
func recordPushed(store string, refs []ref) error {
	given, err := os.ReadFile(store + "/given")
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for line := range strings.Lines(string(given)) {
		listed[line] = true
	}

	size := len(given)
	for _, r := range refs {
		// The branches that pull makes are agents' work, which is safe only while the user keeps it.
		if line := r.id + " " + r.name + "\n"; !listed[line] && !strings.HasPrefix(r.name, hostRefs+"berth/") {
			given = append(given, line...)
		}
	}
	if len(given) == size {
		return nil
	}
	return journal.WriteFile(store+"/given", given)
}

// latestPushed returns the commit that each pushed ref last had.
func latestPushed(store string) ([]string, error) {
	given, err := os.ReadFile(store + "/given")
	latest := map[string]string{}
	for line := range strings.Lines(string(given)) {
		id, name, _ := strings.Cut(line, " ")
		if strings.HasPrefix(name, hostRefs) || strings.HasPrefix(name, pinnedRefs) {
			latest[name] = id
		}
	}
	return slices.Collect(maps.Values(latest)), err
}

// followMerges adds to the base what both sides have by now: the pulled work that the user has merged, and the pushed
// commits that the agent has merged. A diff leaves those out, and an apply does not repeat them.
func (r *review) followMerges(ctx context.Context, w *work) error {
	pushed, err := w.mergedPush(ctx)
	if err != nil {
		return err
	}

	inBase := []string{w.base}
	for _, merged := range []string{r.mergedPull(ctx, w), pushed} {
		if merged == "" {
			continue
		}
		fork, _ := git.Output(ctx, w.borrowed, append([]string{"merge-base", merged}, inBase...)...)
		switch fork {
		case "", merged:
			continue
		case w.base:
			w.base = merged
		default:
			if w.base, err = w.overlay(ctx, fork, merged); err != nil {
				return err
			}
		}
		inBase = append(inBase, merged)
	}
	return context.Cause(ctx)
}

// mergedPull returns the last commit that the user's HEAD shares with this clone's latest pull, or "".
func (r *review) mergedPull(ctx context.Context, w *work) string {
	latest := w.refs[r.refName("latest")]
	if !slices.Contains(r.pulls.Placed, latest) {
		return ""
	}
	merged, _ := git.Output(ctx, w.borrowed, "merge-base", latest, "HEAD") // There may be none.
	return merged
}

// mergedPush returns the last pushed commit that both the user's HEAD and the agent's have, or "".
func (w *work) mergedPush(ctx context.Context) (string, error) {
	pushed, err := latestPushed(filepath.Dir(w.incoming))
	if err == nil {
		pushed, err = commitsAmong(ctx, w.user, pushed)
	}
	if err != nil || len(pushed) == 0 {
		return "", err
	}

	// These fail if there is no common commit, and then nothing was merged.
	shared, _ := git.Output(ctx, w.user, append([]string{"merge-base", "HEAD"}, pushed...)...)
	merged, _ := git.Output(ctx, w.borrowed, "merge-base", shared, w.main().Head)
	return merged, nil
}

// overlay returns the base's tree, with each file that changed from one commit to another as the second has it.
func (w *work) overlay(ctx context.Context, from, to string) (string, error) {
	changes, err := w.changes(ctx, from, to)
	if err != nil {
		return "", err
	}
	return w.editTree(ctx, w.base, changes)
}
