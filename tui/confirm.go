package tui

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
)

// Confirm asks a question to which only a whole line of "y" or "yes" agrees.
func Confirm(ctx context.Context, in io.Reader, out io.Writer, question string) (bool, error) {
	fmt.Fprintf(out, "%s [y/N] ", line(question))
	answers := make(chan string, 1)
	go func() {
		answer, err := bufio.NewReader(io.LimitReader(in, 1024)).ReadString('\n')
		if err != nil {
			answer = ""
			fmt.Fprintln(out)
		}
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes", nil
	case <-ctx.Done():
		fmt.Fprintln(out)
		return false, context.Cause(ctx)
	}
}
