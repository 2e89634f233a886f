package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"berth/onboard/gateway/logfile"
	"berth/onboard/manage"
	"berth/onboard/remedy"
	"berth/onboard/state"
	"berth/tui"
)

func (a *app) logs() *cobra.Command {
	var follow, service bool
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use: "logs [NAME]", Short: "Show the requests that a sandbox has made, without their content",
		Long:    "Show the requests that a sandbox has made, without their content.\n" + nameMayBeLeftOut,
		Example: "  berth logs demo\n  berth logs demo --json",
		RunE: a.action(func(ctx context.Context, store state.Store, args []string) error {
			name, err := a.nameOrNearby(cmd, store, args)
			if err != nil {
				return err
			}
			if service && follow {
				return errors.New("--service prints the latest output, and cannot follow")
			}
			var whole strings.Builder
			out := tui.CleanLines(a.stdout)
			if a.json && follow {
				out = &objectLines{to: a.stdout}
			} else if a.json {
				out = &whole
			}
			if service {
				var note string
				if note, err = manage.ServiceLog(ctx, store, name, out); note != "" {
					fmt.Fprintf(a.stderr, "berth: %s: %s\n", name, tui.Clean(note))
				}
			} else {
				err = manage.Logs(ctx, store, name, out, follow)
			}
			if ctx.Err() != nil {
				return exitStatus(remedy.Explain(context.Cause(ctx), name, "logs").Exit)
			} else if err != nil {
				return a.failUnlessMissing(name, remedy.Explain(err, name, asTyped(cmd, args)...))
			}
			if a.json && !follow {
				a.printJSON(logsAsJSON(whole.String(), service))
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new lines; with --json, one object on each")
	cmd.Flags().BoolVar(&service, "service", false, "show the latest output of the sandbox's services instead")
	a.jsonFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}

// logsJSON is what `logs` prints with --json.
type logsJSON struct {
	Lines   []string         `json:"lines"`
	Entries []logfile.Object `json:"entries,omitzero"` // the same lines; a service's output has none
}

func logsAsJSON(text string, service bool) logsJSON {
	logs := logsJSON{Lines: strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })}
	if !service {
		logs.Entries = make([]logfile.Object, len(logs.Lines))
		for i, line := range logs.Lines {
			logs.Entries[i] = logfile.ObjectOf(line)
		}
	}
	return logs
}

// objectLines writes each whole line of the gateway's log as a line of JSON.
type objectLines struct {
	to   io.Writer
	rest []byte
}

func (o *objectLines) Write(p []byte) (int, error) {
	o.rest = append(o.rest, p...)
	for {
		line, rest, whole := bytes.Cut(o.rest, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		writeJSON(o.to, logfile.ObjectOf(string(line)), "")
		o.rest = rest
	}
}
