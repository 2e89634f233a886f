package trial

import (
	"errors"
	"slices"
	"time"

	"berth/journal"
	"berth/onboard/agent"
	"berth/onboard/fault"
	"berth/onboard/gateway"
	"berth/onboard/remedy"
	"berth/onboard/usage"
	"berth/runtime/snapshot"
)

// An Ending says what is to become of a trial once its agent has stopped.
type Ending string

// The endings.
const (
	Finished Ending = "finished" // the work is saved, and a grader decides
	Failed   Ending = "failed"   // the work ran out of time, memory or room
	Void     Ending = "void"     // the trial says nothing about the arm
)

// An Outcome is how the agent's part of a trial went.
type Outcome struct {
	Ending Ending
	// Reason is why the trial has failed or is void. With Finished it is the error that the agent ended with, if any.
	Reason string
	Usage  usage.Totals  // of the turn
	Took   time.Duration // the turn alone
}

// judge returns the ending for an error of the turn or of saving its work, or no ending if the eval has to stop.
// A kill for memory comes first: an agent that hides one, or hangs after one, has not done the task within its limit.
func judge(err error, outOfMemory bool) (Ending, string) {
	switch {
	case outOfMemory:
		return Failed, "the agent's sandbox ran out of memory"
	case err == nil:
		return Finished, ""
	case fault.HasType[*journal.WriteError](err):
		return "", ""
	case errors.Is(err, agent.ErrTurnTimedOut), errors.Is(err, snapshot.ErrTooLarge):
		return Failed, err.Error()
	case errors.Is(err, agent.ErrTurnFailed):
		return Finished, err.Error() // The work may be right all the same.
	case stopsEval(remedy.Explain(err, "")):
		return "", ""
	}
	return Void, err.Error()
}

// stopsEval reports whether a failure is one that a person or time can put right, and that no task is to blame for.
// To record it as a void trial would use up every trial of the arm on, say, a mistyped key.
func stopsEval(f *fault.Failure) bool {
	return !slices.Contains([]int{fault.ExitFailed, fault.ExitBadInput}, f.Exit) || f.HasCode(
		fault.CodeKeyRefused, fault.CodeUnknownModel, fault.CodeModelNeeded, "wrong_url", "tls_failed",
		"request_rejected", "context_too_small", "price_needed", "server_failed", "install_failed", "node_missing",
		"write_failed")
}

// longestSilence is the wait for a provider that counts as an outage, however long the turn may take.
const longestSilence = 2 * time.Minute

// blameSilence lays a missed deadline on a provider that had hung. A deadline often falls during some request, and a
// short wait is no outage.
func blameSilence(err error, traffic gateway.Traffic, limit time.Duration) error {
	if errors.Is(err, agent.ErrTurnTimedOut) && traffic.Trouble != nil && traffic.Silence >= min(limit/2, longestSilence) {
		return traffic.Trouble
	}
	return err
}
