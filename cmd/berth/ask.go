package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"berth/onboard"
	"berth/onboard/agent"
	"berth/tui"
)

func (a *app) ask() *cobra.Command {
	var turn agent.Turn
	cmd := &cobra.Command{
		Use:     "ask NAME PROMPT",
		Short:   "Run one turn of the agent, and print its reply",
		Long:    "Run one turn of the agent, and print its reply. With the prompt `-`, or none, it is read from stdin.",
		Example: "  berth ask demo \"How much disk is free?\"\n  berth ask demo --conversation notes - < question.txt",
		RunE: a.action(func(ctx context.Context, b onboard.Berth, args []string) (err error) {
			name, words := a.takeName(args)
			if name == "" || len(words) == 0 && isTerminal(a.stdin) {
				return errors.New("give a sandbox's name and a prompt")
			}
			again := askAgain(name, turn.Conversation, words)
			if turn.Prompt = strings.Join(words, " "); len(words) == 0 || turn.Prompt == "-" {
				turn.Prompt, err = readPrompt(ctx, a.stdin)
			}
			var reply string
			if err == nil {
				reply, err = b.Ask(ctx, name, turn)
			}
			switch {
			case err != nil:
				return onboard.Explain(err, name, again...)
			case a.json:
				a.printJSON(struct {
					Name  string `json:"name"`
					Reply string `json:"reply"`
				}{name, reply})
			default:
				fmt.Fprintln(a.stdout, tui.Clean(reply))
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&turn.Conversation, "conversation", "", "continue the conversation with this `ID`, or begin it")
	a.jsonFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}

// askAgain is the command line once more, for a remedy.
func askAgain(name, conversation string, words []string) []string {
	again := []string{"ask", name}
	if conversation != "" {
		again = append(again, "--conversation", conversation)
	}
	if slices.ContainsFunc(words, func(word string) bool { return word != "-" && strings.HasPrefix(word, "-") }) {
		again = append(again, "--")
	}
	return append(again, words...)
}

// readPrompt reads one byte past the limit, so that a longer prompt is refused and not cut.
func readPrompt(ctx context.Context, in io.Reader) (string, error) {
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = io.ReadAll(io.LimitReader(in, agent.MaxPrompt+1))
		done <- err
	}()
	select {
	case err := <-done:
		return string(text), err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
