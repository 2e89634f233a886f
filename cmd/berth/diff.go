package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard/remedy"
	"berth/onboard/repo"
	"berth/onboard/state"
	"berth/tui"
)

// reviewWait is how long diff and pull wait for another command by default. A checkpoint or another diff soon ends.
const reviewWait = 30 * time.Second

func (a *app) reviewRequest(name string) repo.Request {
	return repo.Request{Name: name, Wait: cmp.Or(time.Duration(a.wait), reviewWait)}
}

func (a *app) diff() *cobra.Command {
	var stat, noPager bool
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use: "diff [NAME]", Short: "Show what the agent changed in its clone",
		Long: "Show all that changed in the clone since it was handed over, merged or applied, committed or not.\n" +
			"In a pipe or a file, the output is a patch for `git apply`.\n" + nameMayBeLeftOut,
		Example: "  berth diff\n  berth diff fix --stat",
		RunE: a.action(func(ctx context.Context, store state.Store, args []string) error {
			name, err := a.nameOrNearby(cmd, store, args)
			if err != nil {
				return err
			}
			form, again := repo.ToApply, []string{"diff", name}
			var getenv func(string) string
			if isTerminal(a.stdout) && !a.json {
				form, getenv = repo.ToRead, os.Getenv
			}
			if stat {
				form, again = repo.StatOnly, append(again, "--stat")
			}

			d, err := repo.Diff(ctx, store, a.reviewRequest(name), form)
			if err != nil {
				return remedy.Explain(err, name, remedy.WithWait(time.Duration(a.wait), again...)...)
			}
			if a.json {
				a.printJSON(d)
				return nil
			}
			var shown strings.Builder
			if stat {
				tui.DiffStat(&shown, d.Files, getenv)
			} else {
				tui.Patch(&shown, d.Patch, getenv)
			}
			if getenv == nil || noPager || shown.Len() == 0 || !a.page(shown.String()) {
				_, err = io.WriteString(a.stdout, shown.String())
			}
			tui.DiffNotices(a.stderr, d)
			return a.failPlainly(err)
		}),
	}
	cmd.Flags().BoolVar(&stat, "stat", false, "list the changed files, without their lines")
	cmd.Flags().BoolVar(&noPager, "no-pager", false, "write straight to the terminal")
	a.jsonFlag(cmd)
	a.waitFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}

// page shows text in the pager of the user's own git settings, and reports whether there is one.
func (a *app) page(text string) bool {
	pager := cmp.Or(os.Getenv("PAGER"), "less")
	ask := exec.Command("git", "var", "GIT_PAGER") //nolint:noctx // It ends at once.
	ask.Dir = "/"                                  // The current folder may be a repository whose settings an agent wrote.
	if named, err := ask.Output(); err == nil {
		pager = strings.TrimSpace(string(named))
	}
	words := strings.Fields(pager)
	if len(words) == 0 || os.Getenv("TERM") == "dumb" {
		return false
	}
	if _, err := exec.LookPath(words[0]); err != nil && len(words) == 1 {
		return false
	}

	cmd := exec.Command("/bin/sh", "-c", pager) //nolint:noctx // Ctrl-C is the pager's to handle.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(text), a.stdout, a.stderr
	cmd.Env = append([]string{"LESS=FRX", "LV=-c"}, os.Environ()...) // The user's own values win.
	_ = cmd.Run()                                                    // Leaving a pager early is no failure.
	const notFound = 127
	return cmd.ProcessState != nil && cmd.ProcessState.ExitCode() != notFound
}
