package main

import (
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"berth/journal/home"
	"berth/onboard/agent"
	"berth/onboard/agent/basic"
	"berth/onboard/inference"
	"berth/runtime"
	"berth/runtime/link"
)

func (a *app) basicAgent() *cobra.Command {
	own := basic.Agent{Home: runtime.HomeDir, Model: inference.Client{
		Endpoint: "http://" + link.InferenceAddr + "/v1", Model: "default", // the gateway puts the real one on
		Key: home.NewSecret(agent.PlaceholderKey), Transport: new(http.Transport),
	}}
	var conversation string
	cmd := &cobra.Command{
		Use: "basic-agent", Short: "Be the basic agent, inside a sandbox", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if self, _ := os.Executable(); self != runtime.GuestPath {
				return a.lastWords(fmt.Errorf("the agent runs a model's commands, so it runs only in a sandbox: use `berth ask`"))
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			text, err := readPrompt(ctx, a.stdin)
			if err == nil {
				text, err = own.Turn(ctx, conversation, text)
			}
			if err == nil {
				fmt.Fprintln(a.stdout, text)
			}
			return a.lastWords(err)
		},
	}
	cmd.Flags().StringVar((*string)(&own.API), "api", "chat", "chat or messages")
	cmd.Flags().BoolVar(&own.Tools, "tools", true, "offer the shell")
	cmd.Flags().StringVar(&conversation, "conversation", "", "the conversation's id")
	return cmd
}
