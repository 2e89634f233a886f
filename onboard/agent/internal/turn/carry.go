package turn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"berth/onboard/internal/bounded"
)

// grace is how long an agent has to end when told to, and how long what it left
// running in the background may hold its output open.
const grace = time.Second

// maxTail is how much of the end of an agent's output an error quotes.
const maxTail = 800

// run gives a command its input, and its output to found.
func run(ctx context.Context, argv []string, input string, found *reading) error {
	if len(argv) == 0 {
		return errors.New("the turn has no command")
	}
	output, sink := io.Pipe()
	complaint := &bounded.Tail{Limit: maxTail}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(input), sink, complaint, grace
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Run()
		sink.Close()
	}()
	found.read(output)
	err := <-ended
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(err, syscall.E2BIG):
		return fmt.Errorf("the prompt is too long for an argument of %s: shorten it, or make the manifest pass "+
			"it on stdin", argv[0])
	case complaint.String() == "":
		return fmt.Errorf("%s: %w", argv[0], err)
	default:
		return fmt.Errorf("%s: %w: %s", argv[0], err, complaint)
	}
}

// post sends the body to the agent's service, and its answer to found.
func post(ctx context.Context, spec Spec, values Values, body string, found *reading) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, values.Text(spec.Post), strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range spec.Headers {
		if values.Has(value) {
			request.Header.Set(name, values.Text(value))
		}
	}
	request.Close = true
	answer, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("the agent's service does not answer: %w", err)
	}
	defer answer.Body.Close()
	found.read(answer.Body)
	if answer.StatusCode/100 != 2 {
		return fmt.Errorf("the agent's service answered %s", answer.Status)
	}
	return nil
}
