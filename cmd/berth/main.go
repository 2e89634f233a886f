// Berth gives an AI agent a sandbox and a model, and can be killed at any instant and resumed.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"berth/onboard/fault"
	"berth/onboard/remedy"
	"berth/onboard/report"
	"berth/runtime/guest"
	"berth/tui"
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	// Run the guest without building the command tree: it must start quickly, and it handles its own signals.
	if len(args) > 0 && args[0] == "guest" {
		if err := guest.Main(args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, "berth guest:", err)
			return 1
		}
		return 0
	}
	a := newApp()
	root := a.rootFor(args)
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	failure, ok := errors.AsType[*fault.Failure](err)
	if !ok { // cobra's own, from before any command ran
		err = errors.New(strings.Join(strings.Fields(err.Error()), " "))
		failure = remedy.Explain(fault.UsageError{Err: err}, "", commandPath(cmd)...)
	}
	// The flag may not have been parsed, if a bad one came before it.
	if end := slices.Index(append(args, "--"), "--"); a.json || slices.Contains(args[:end], "--json") {
		a.printJSON(report.Result{Status: report.StatusFailed, Error: failure})
	}
	tui.Failure(a.stderr, failure)
	if _, passes := cmd.Annotations[passesStatus]; passes {
		return ownFailure
	}
	return failure.Exit
}

// An exitStatus is the error of a command that has already printed its messages.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// A command annotated with passesStatus exits with the status of the program that it runs.
// All of Berth's own failures then share the status ownFailure.
const (
	passesStatus = "passes-status"
	ownFailure   = 125
)

func commandPath(cmd *cobra.Command) []string {
	if !cmd.HasParent() {
		return []string{}
	}
	return append(commandPath(cmd.Parent()), cmd.Name())
}

// rootFor spares the commands that are started most often the time to build all the others.
func (a *app) rootFor(args []string) *cobra.Command {
	often := map[string]func() *cobra.Command{"exec": a.exec, "gateway": a.gateway, "onboard": a.onboard}
	if len(args) == 0 || often[args[0]] == nil {
		return a.root()
	}
	root := bareRoot()
	root.AddCommand(often[args[0]]())
	return root
}

func bareRoot() *cobra.Command {
	return &cobra.Command{
		Use:   "berth",
		Short: "Give an AI agent a sandbox and a model",
		Long: "Berth gives an AI agent a sandbox and a model, and keeps every key out of the sandbox.\n" +
			"To begin, run `berth onboard` in your project: it asks for what it needs.\n" +
			"If setup is interrupted at any point, `berth onboard --resume` finishes it.\n\n" +
			"A sandbox's NAME is 1 to 63 lower-case letters, digits and inner hyphens.\n" +
			"Results go to stdout and progress to stderr.\n" +
			"Berth keeps its state in `BERTH_HOME`, by default ~/.local/state/berth.",
		Example: "  berth onboard fix --repo . --agent claude-code --provider anthropic --model claude-sonnet-5\n" +
			"  berth launch\n  berth diff\n  berth pull && git merge berth/fix",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
}

func (a *app) root() *cobra.Command {
	root := bareRoot()
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Set up:", []*cobra.Command{a.onboard(), a.policy()}},
		{"Use:", []*cobra.Command{a.ask(), a.launch(), a.exec(), a.connect(), a.cp(), a.sshConfig(), a.pair(),
			a.send()}},
		{"Work on a repository:", []*cobra.Command{a.diff(), a.pull(), a.push(), a.undo()}},
		{"Save, check and repeat:", []*cobra.Command{a.snapshot(), a.runCommand(), a.replay(), a.eval()}},
		{"Inspect:", []*cobra.Command{a.list(), a.status(), a.logs(), a.usage(), a.sessions(), a.config(),
			a.dashboard(), a.doctor()}},
		{"Start, stop and remove:", []*cobra.Command{a.start(), a.stop(), a.restart(), a.destroy(), a.autostart()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.version(), a.gateway(), a.basicAgent(), a.agentTurn(), a.sshProxy(), a.sftpServer(),
		a.keepAttachment(), a.watcher(), a.placeDotfiles(), a.tunnel(), a.apparmorProfile(), a.manual())
	addCompletion(root)
	return root
}
