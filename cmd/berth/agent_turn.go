package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"berth/onboard/agent/turn"
	"berth/runtime"
)

func (a *app) agentTurn() *cobra.Command {
	return &cobra.Command{
		Use: "agent-turn JOB", Short: "Take one turn of an agent, inside a sandbox", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if self, _ := os.Executable(); self != runtime.GuestPath {
				return a.lastWords(errors.New("an agent runs a model's commands, so it runs only in a sandbox: use `berth ask`"))
			}
			var job turn.Job
			if err := json.Unmarshal([]byte(args[0]), &job); err != nil {
				return a.lastWords(err)
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			text, err := readPrompt(ctx, a.stdin)
			if err == nil {
				text, err = job.Run(ctx, runtime.HomeDir, text)
			}
			if err == nil {
				fmt.Fprintln(a.stdout, text)
			}
			return a.lastWords(err)
		},
	}
}
