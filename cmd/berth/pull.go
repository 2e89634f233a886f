package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard/fault"
	"berth/onboard/remedy"
	"berth/onboard/repo"
	"berth/onboard/state"
	"berth/tui"
)

func (a *app) pull() *cobra.Command {
	var apply bool
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use: "pull [NAME]", Short: "Bring the agent's work back as a branch",
		Long: "Make or move the branch berth/NAME in your repository, with uncommitted work as a last commit.\n" +
			"The agent's other branches, tags and stashes are kept under refs/berth/NAME.\n" +
			"Without --apply, no file, setting or branch of yours changes.\n" + nameMayBeLeftOut,
		Example: "  berth pull fix && git merge berth/fix\n  berth pull --apply",
		RunE: a.action(func(ctx context.Context, store state.Store, args []string) error {
			name, err := a.nameOrNearby(cmd, store, args)
			if err != nil {
				return err
			}

			pulled, err := repo.Pull(ctx, store, a.reviewRequest(name), apply)
			switch {
			case err != nil:
				again := fault.NewCommandLine("pull", name).WithIf(apply, "--apply").Args()
				return remedy.Explain(err, name, remedy.WithWait(time.Duration(a.wait), again...)...)
			case a.json:
				a.printJSON(pulled)
			default:
				tui.Pulled(a.stdout, a.stderr, pulled, isCurrentFolderIn(pulled.Repo))
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&apply, "apply", false, "put the changes in your working tree, uncommitted: all or none")
	a.jsonFlag(cmd)
	a.waitFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}

func isCurrentFolderIn(top string) bool {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return err == nil && strings.HasPrefix(dir+"/", top+"/")
}
