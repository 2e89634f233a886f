package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard/agent"
	"berth/onboard/fault"
	"berth/onboard/manage"
	"berth/onboard/option"
	"berth/onboard/remedy"
	"berth/onboard/replay"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/tui"
)

func (a *app) ask() *cobra.Command {
	var turn agent.Turn
	var tape *string // nil without --record
	cmd := &cobra.Command{
		Use:   "ask NAME PROMPT",
		Short: "Send a prompt to the agent, and print its reply",
		Long: "Send a prompt to the agent, and print its reply.\n" +
			"If PROMPT is `-` or left out, it is read from stdin.",
		Example: "  berth ask demo \"How much disk is free?\"\n  berth ask demo --conversation notes - < question.txt",
		RunE: a.action(func(ctx context.Context, store state.Store, args []string) (err error) {
			name, words := a.takeName(args)
			if name == "" || len(words) == 0 && isTerminal(a.stdin) {
				return errors.New("give a sandbox's name and a prompt")
			}
			again := askAgain(name, turn, tape, words)
			turn.Prompt = strings.Join(words, " ")
			if len(words) == 0 || turn.Prompt == "-" {
				turn.Prompt, err = agent.ReadPrompt(ctx, a.stdin)
			}
			var made replay.Recording
			if err == nil && tape != nil {
				made, err = replay.Record(ctx, store, name, turn, *tape, tui.Plain(a.stderr))
			} else if err == nil {
				made.Answer, err = manage.Ask(ctx, store, name, turn, func(warning report.Event) {
					made.Warnings = append(made.Warnings, warning.Message)
					tui.Plain(a.stderr)(warning)
				})
			}
			// Print the reply even if the recording could not be saved.
			if !a.json && (err == nil || made.Reply != "") {
				fmt.Fprintln(a.stdout, tui.Clean(made.Reply))
			}
			switch {
			case err != nil:
				if made.Tape != "" {
					tui.RecordedFailure(a.stderr, made)
				}
				// The remedy for a refused key names the place that the key came from.
				sandbox, _ := store.LoadKnown(name)
				return remedy.ExplainIn(err, remedy.Situation{
					Name: name, Plan: sandbox.PublishedPlan(), Recorded: true, Command: again,
				})
			case a.json:
				a.printJSON(askJSON{name, made})
			case tape != nil:
				tui.Recorded(a.stderr, made)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&turn.Conversation, "conversation", "", "start or continue the conversation with this `ID`")
	cmd.Flags().Func("record", "record the turn in the file `TAPE`, for berth replay", func(file string) error {
		tape = &file
		return nil
	})
	cmd.Flags().Func("timeout", "stop the turn after `D` (default: the sandbox's --turn-timeout)", func(text string) error {
		limit, err := option.ParseDeadline(text)
		turn.Timeout = time.Duration(limit)
		return err
	})
	hintAtDash(cmd, "a prompt that starts with a dash goes after --, as in `berth ask demo -- \"- item\"`")
	a.jsonFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}

// askAgain rebuilds the command line for a remedy.
func askAgain(name string, turn agent.Turn, tape *string, words []string) []string {
	again := []string{"ask", name}
	if turn.Conversation != "" {
		again = append(again, "--conversation", turn.Conversation)
	}
	if turn.Timeout > 0 {
		again = append(again, "--timeout", fault.ShortDuration(turn.Timeout))
	}
	if tape != nil {
		again = append(again, "--record", *tape)
	}
	return withText(again, words)
}

// askJSON is what `ask` prints with --json.
type askJSON struct {
	Name string `json:"name"`
	replay.Recording
}
