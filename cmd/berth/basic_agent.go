package main

import (
	"context"
	"net/http"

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
			return a.takeTurn(cmd.Context(), func(ctx context.Context, prompt string) (string, error) {
				return own.Turn(ctx, conversation, prompt)
			})
		},
	}
	cmd.Flags().StringVar((*string)(&own.API), "api", "chat", "chat or messages")
	cmd.Flags().BoolVar(&own.Tools, "tools", true, "offer the shell")
	cmd.Flags().StringVar(&conversation, "conversation", "", "the conversation's id")
	return cmd
}
