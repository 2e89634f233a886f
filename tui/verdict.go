package tui

import (
	"fmt"
	"io"

	"berth/onboard/oneshot"
	"berth/onboard/throwaway"
)

// RunVerdict explains why `berth run` ended, if the command did not exit by itself.
func RunVerdict(w io.Writer, r oneshot.Result) {
	switch r.Verdict {
	case throwaway.RunVoid:
		fmt.Fprintf(w, "berth: %s: %s\n", r.Verdict, line(r.Reason))
		printRemedy(w, r.Error.Remedy)
	case throwaway.RunOutOfMemory:
		fmt.Fprintf(w, "berth: %s: %s (--memory)\n", r.Verdict, line(r.Reason))
	case throwaway.RunTimedOut:
		fmt.Fprintf(w, "berth: %s: %s (--timeout)\n", r.Verdict, line(r.Reason))
	case throwaway.RunPassed, throwaway.RunFailed:
	}
}
