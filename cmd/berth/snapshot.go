package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard"
	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/remedy"
	"berth/onboard/state"
	"berth/tui"
)

type snapshotWork func(context.Context, state.Store, files.SnapshotRequest) (files.SnapshotResult, error)

func (a *app) snapshot() *cobra.Command {
	cmd := &cobra.Command{
		Use: "snapshot", Short: "Save, restore and move a sandbox's workspace and home folder", Args: cobra.NoArgs,
		Long: "Save, restore and move a sandbox's workspace and home folder. Mounted folders are not included.\n" +
			"You can write NAME:TAG instead of NAME TAG.",
		Example: "  berth snapshot create demo before\n  berth snapshot restore demo before\n" +
			"  berth onboard twin --snapshot demo:before",
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name what to do: create, list, restore, remove, export or import")
		},
	}
	var yes bool
	restore := a.snapshotVerb("restore NAME TAG", "Restore a snapshot, after taking one of the current files",
		func(ctx context.Context, store state.Store, q files.SnapshotRequest) (files.SnapshotResult, error) {
			err := files.CheckRestore(store, q)
			if err == nil && !yes {
				const question = "Replace the files of %s with its snapshot %s, and end what runs in it?"
				err = a.confirm(ctx, fmt.Sprintf(question, q.Name, q.Tag))
			}
			if errors.Is(err, fault.ErrNeedsConsent) {
				err = remedy.Explain(err, q.Name,
					remedy.WithWait(q.Wait, "snapshot", "restore", q.Name, q.Tag, "--yes")...)
			}
			if err != nil {
				return files.SnapshotResult{}, err
			}
			return onboard.RestoreSnapshot(ctx, store, q)
		})
	restore.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	cmd.AddCommand(
		a.snapshotVerb("create NAME [TAG]", "Take a snapshot; the default tag is the current time",
			files.CreateSnapshot),
		a.snapshotList(), restore,
		a.snapshotVerb("remove NAME TAG", "Delete a snapshot, and free the space that only it uses",
			files.RemoveSnapshot),
		a.snapshotVerb("export NAME TAG [FILE]", "Write a snapshot as one file; - is stdout", files.ExportSnapshot),
		a.snapshotVerb("import NAME TAG FILE", "Add an exported file as a snapshot; - is stdin", files.ImportSnapshot))
	return cmd
}

// snapshotVerb builds a subcommand of snapshot. The usage line decides how many arguments it accepts.
func (a *app) snapshotVerb(use, short string, work snapshotWork) *cobra.Command {
	var q files.SnapshotRequest
	words := strings.Fields(use)
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.RunE = a.action(func(ctx context.Context, store state.Store, args []string) error {
		name, rest := a.takeName(args)
		if name, tag, joined := strings.Cut(name, ":"); joined { // as --snapshot takes it
			q.Name, rest = name, append([]string{tag}, rest...)
		} else {
			q.Name = name
		}
		if most := len(words) - 2; q.Name == "" || len(rest) > most || len(rest) < most-strings.Count(use, "[") {
			return errors.New("expected " + strings.Join(words[1:], " "))
		}
		padded := append(slices.Clone(rest), "", "")
		q.Tag, q.File, q.Wait = padded[0], padded[1], time.Duration(a.wait)
		q.Stream = struct {
			io.Reader
			io.Writer
		}{a.stdin, a.stdout}
		if words[0] == "export" && q.File == "/dev/stdout" {
			q.File = "-"
		}
		toStdout := words[0] == "export" && q.File == "-"
		if toStdout && (a.json || isTerminal(a.stdout)) {
			return errors.New("a snapshot goes to stdout only without --json, and not to a terminal")
		}
		result, err := work(ctx, store, q)
		again := append([]string{"snapshot", words[0], q.Name}, rest...)
		if yes, _ := cmd.Flags().GetBool("yes"); yes {
			again = append(again, "--yes")
		}
		if q.Replace {
			again = append(again, "--replace")
		}
		switch {
		case err != nil:
			return remedy.Explain(err, q.Name, remedy.WithWait(q.Wait, again...)...)
		case a.json:
			a.printJSON(result)
		case !toStdout:
			tui.Snapshot(a.stdout, a.stderr, words[0], result)
		}
		return nil
	})
	if words[0] == "create" || words[0] == "import" {
		cmd.Flags().BoolVar(&q.Replace, "replace", false, "replace an existing snapshot with the same tag")
	}
	a.jsonFlag(cmd)
	a.waitFlag(cmd)
	a.nameFlag(cmd)
	cmd.ValidArgsFunction = completeSnapshot(cmd.ValidArgsFunction)
	return cmd
}

func completeSnapshot(names cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (tags []string, _ cobra.ShellCompDirective) {
		store, err := locate()
		switch {
		case len(args) > 1:
			return nil, cobra.ShellCompDirectiveDefault
		case len(args) == 0 || err != nil:
			return names(cmd, args, typed)
		}
		all, _ := files.Snapshots(store, args[0])
		for _, s := range all {
			tags = append(tags, s.Tag)
		}
		return tags, cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) snapshotList() *cobra.Command {
	cmd := &cobra.Command{Use: "list NAME", Short: "List the snapshots, oldest first",
		RunE: a.action(func(_ context.Context, store state.Store, args []string) error {
			name, err := a.onlyName(args, false)
			if err != nil {
				return err
			}
			all, err := files.Snapshots(store, name)
			switch {
			case err != nil:
				return a.failUnlessMissing(name, remedy.Explain(err, name, "snapshot", "list", name))
			case a.json:
				a.printJSON(snapshotsJSON{name, all})
			default:
				tui.Snapshots(a.stdout, name, all)
			}
			return nil
		})}
	a.jsonFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}

// snapshotsJSON is what `snapshot list` prints with --json.
type snapshotsJSON struct {
	Name      string                 `json:"name"`
	Snapshots []files.SnapshotResult `json:"snapshots"`
}
