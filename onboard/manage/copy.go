package manage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/docker/go-units"

	"berth/onboard/fault"
	"berth/onboard/remedy"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
	"berth/runtime/transfer"
)

// DefaultCopySize bounds what one copy takes out of a sandbox.
const DefaultCopySize = "16GiB"

// A CopyRequest is one command line of `berth cp`.
type CopyRequest struct {
	From, To string // one of them is NAME:PATH
	MaxSize  string
	TrustGit bool
}

// A CopyResult is a copy that is complete.
type CopyResult struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
	transfer.Summary
}

// Copy copies into or out of a sandbox, as `cp -r` would. Its error is a *Failure.
func Copy(ctx context.Context, store state.Store, q CopyRequest) (CopyResult, error) {
	fromName, from := splitPlace(q.From)
	toName, to := splitPlace(q.To)
	result := CopyResult{Name: fromName + toName, From: q.From, To: q.To}
	limit, err := units.RAMInBytes(cmp.Or(strings.TrimSpace(q.MaxSize), DefaultCopySize))
	switch {
	case err != nil || limit <= 0:
		err = fmt.Errorf("--max-size: %.100q is not a size such as 50g", q.MaxSize)
	case from == "" || to == "":
		err = errors.New("a path is empty")
	case fromName != "" && toName != "":
		err = errors.New("both sides name a sandbox; if a path on this machine has a colon, start it with ./")
	case result.Name == "":
		err = errors.New("one side has to be NAME:PATH, as in `berth cp notes.txt demo:`; `berth list` shows the names")
	}
	if err != nil {
		return result, remedy.Explain(fault.UsageError{Err: err}, "", "cp")
	}
	guest, _, err := Link(ctx, store, result.Name)
	if err == nil {
		defer guest.Close()
		private, _ := os.Stat(store.Home.Dir())
		if fromName != "" {
			result.Summary, err = copyOut(ctx, guest, from, transfer.Target{
				Path: to, Name: transfer.NameOf(from), MaxBytes: limit,
				Wary: true, GuardGit: !q.TrustGit, Private: private,
			})
		} else {
			result.Summary, err = copyIn(ctx, guest, transfer.Source{Path: from, Private: private}, to)
		}
	}
	if errors.Is(err, transfer.ErrTooLarge) {
		err = fmt.Errorf("%w of %s", err, units.BytesSize(float64(limit)))
	}
	if err != nil {
		return result, remedy.Explain(cmp.Or(context.Cause(ctx), err), result.Name, q.commandLine().Args()...)
	}
	return result, nil
}

// commandLine returns the request as it was typed, for a remedy.
func (q CopyRequest) commandLine() fault.CommandLine {
	words := []string{"cp"}
	for _, path := range []string{q.From, q.To} {
		if strings.HasPrefix(path, "-") {
			path = "./" + path
		}
		words = append(words, path)
	}
	return fault.NewCommandLine(words...).WithValue("max-size", q.MaxSize).WithIf(q.TrustGit, "--trust-git")
}

// splitPlace reads NAME:PATH. What has no name before its first colon is a path on this machine.
func splitPlace(place string) (name, path string) {
	name, path, found := strings.Cut(place, ":")
	switch {
	case !found || registry.CheckName(name) != nil:
		return "", place
	case path == "~" || strings.HasPrefix(path, "~/"):
		return name, runtime.HomeDir + path[1:]
	}
	return name, cmp.Or(path, ".")
}

func copyOut(ctx context.Context, guest *link.Client, from string, to transfer.Target) (transfer.Summary, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, sent := io.Pipe()
	defer stream.Close()
	ended := make(chan error, 1)
	go func() {
		ended <- copyInside(ctx, guest, link.Command{Argv: []string{"--send", "--", from}, Stdout: sent})
		sent.Close()
	}()
	summary, err := to.Receive(stream)
	if errors.Is(err, transfer.ErrCut) { // The sending side knows why the stream ended.
		return summary, cmp.Or[error](<-ended, &fault.CopyError{Err: err})
	}
	if err != nil {
		return summary, &fault.CopyError{Err: err}
	}
	return summary, nil
}

func copyIn(
	ctx context.Context, guest *link.Client, from transfer.Source, to string,
) (summary transfer.Summary, err error) {
	stream, sent := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- from.Send(sent)
		sent.Close()
	}()
	reply := &link.Capture{Limit: 1 << 20}
	receive := []string{"--receive", "--", to, transfer.NameOf(from.Path)}
	err = copyInside(ctx, guest, link.Command{Argv: receive, Stdin: stream, Stdout: reply})
	stream.Close()
	if sendErr := <-ended; sendErr != nil && !errors.Is(sendErr, io.ErrClosedPipe) {
		return summary, &fault.CopyError{Err: sendErr}
	}
	if err == nil && json.Unmarshal([]byte(reply.String()), &summary) != nil {
		err = &fault.CopyError{Err: errors.New("the sandbox did not say what it had received")}
	}
	return summary, err
}

// copyInside runs the other end of a copy, which is Berth's own `cp` with more arguments.
func copyInside(ctx context.Context, guest *link.Client, cmd link.Command) error {
	said := &link.Capture{Limit: 4 << 10}
	cmd.Argv, cmd.Stderr = append([]string{runtime.GuestPath, "cp"}, cmd.Argv...), said
	status, err := guest.Run(ctx, cmd)
	if err != nil || status == 0 {
		return err
	}

	reason := cmp.Or(strings.TrimSpace(said.String()), fmt.Sprint("the copy ended with status ", status))
	return &fault.CopyError{Err: errors.New("in the sandbox, " + reason)}
}
