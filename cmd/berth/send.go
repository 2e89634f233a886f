package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"berth/onboard/fault"
	"berth/onboard/manage"
	"berth/onboard/messaging/outbox"
	"berth/onboard/remedy"
	"berth/onboard/state"
	"berth/runtime"
	"berth/tui"
)

func (a *app) send() *cobra.Command {
	var m manage.Outgoing
	cmd := &cobra.Command{
		Use:   "send NAME [TEXT]",
		Short: "Send a message or a file to someone who may talk to the bot",
		Long: "Send a message or a file to someone who may talk to the bot. TEXT is Markdown.\n" +
			"If TEXT is `-`, or there is neither TEXT nor --file, it is read from stdin.\n" +
			"Inside a sandbox, leave out NAME: the message goes to the chat of the running turn.",
		Example: "  berth onboard demo --channel telegram\n  berth send demo --to 101 \"The build is done\"",
		RunE: a.action(func(ctx context.Context, store state.Store, words []string) (err error) {
			name, inside := "", requireSandbox() == nil
			if !inside {
				if name, words = a.takeName(words); name == "" {
					return errors.New("give a sandbox's name, and a text or --file")
				}
			} else if len(words) > 0 {
				m.Name = words[0]
			}
			if m.Text = strings.Join(words, " "); m.Text == "-" || len(words)+len(m.Files) == 0 && !isTerminal(a.stdin) {
				m.Stdin = a.stdin
			}

			var receipt outbox.Receipt
			if inside {
				receipt, err = manage.SendFromInside(ctx, os.Getenv(runtime.ChatVariable), m)
			} else {
				receipt, err = manage.Send(ctx, store, name, m)
			}
			switch {
			case err != nil && inside:
				if refusal, ok := errors.AsType[fault.SendError](err); ok && refusal.Reason == outbox.NameGiven {
					words = words[1:]
				}
				return remedy.ExplainStandalone(err, fault.NewCommandLine(sendAgain(name, m, words)...))
			case err != nil:
				return remedy.Explain(err, name, sendAgain(name, m, words)...)
			case a.json:
				a.printJSON(sendJSON{name, receipt})
			case inside || isTerminal(a.stdout): // cron would mail any output
				fmt.Fprintf(a.stdout, "Queued for %s on %s.\n", tui.Clean(receipt.To), receipt.Channel)
			}
			return nil
		}),
	}
	cmd.Flags().StringArrayVar(&m.Files, "file", nil, "send the file `F` too (repeatable)")
	cmd.Flags().StringVar(&m.To, "to", "", "send to the user with this `ID` (default: the only one who may talk)")
	hintAtDash(cmd, "a text that starts with a dash goes after --")
	a.jsonFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}

// sendAgain rebuilds the command line for a remedy.
func sendAgain(name string, m manage.Outgoing, words []string) []string {
	again := []string{"send"}
	if name != "" {
		again = append(again, name)
	}
	if m.To != "" {
		again = append(again, "--to", m.To)
	}
	for _, file := range m.Files {
		again = append(again, "--file", file)
	}
	return withText(again, words)
}

// sendJSON is what `send` prints with --json.
type sendJSON struct {
	Name string `json:"name,omitempty"`
	outbox.Receipt
}
