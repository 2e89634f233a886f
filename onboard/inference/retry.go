package inference

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"berth/onboard/inference/translate"
	"berth/onboard/internal/bounded"
)

// Retries says how a Client repeats a completion that failed for a passing reason. The zero value repeats nothing.
type Retries struct {
	Times int
	// MaxWait is the longest Retry-After that is waited for. A longer one ends the request at once.
	MaxWait time.Duration
}

// ProbeRetries are for a user who is waiting for onboarding to end.
func ProbeRetries() Retries { return Retries{Times: 2, MaxWait: 10 * time.Second} }

// TurnRetries are for an agent's turn, which is worth waiting out a limit of requests per minute.
func TurnRetries() Retries { return Retries{Times: 2, MaxWait: time.Minute} }

// firstBackoff is the wait before the first retry, where the server names none. It doubles with each retry.
const firstBackoff = 500 * time.Millisecond

// A passingError is a failure after which the request may be sent again.
type passingError struct {
	error
	header http.Header // It is nil if no answer came.
}

// do calls attempt until it gives anything but a passingError. When there are no retries left, or the wait would
// pass the deadline, it returns the last failure itself, which says more than a time-out would.
func (r Retries) do(ctx context.Context, attempt func() error) error {
	for retried := 0; ; retried++ {
		err := attempt()
		passing, ok := errors.AsType[passingError](err)
		if !ok {
			return err
		}

		wait, named := RetryAfter(passing.header, time.Now())
		if !named {
			wait = firstBackoff << retried
			wait -= rand.N(wait / 4) //nolint:gosec // The jitter only spreads clients out.
		}
		deadline, limited := ctx.Deadline()
		if retried >= r.Times || wait > r.MaxWait || limited && time.Until(deadline) <= wait {
			return passing.error
		}

		if !bounded.Pause(ctx, wait) {
			return context.Cause(ctx)
		}
	}
}

// RetryAfter returns how long a response asks its client to wait, and whether it asks at all.
func RetryAfter(header http.Header, now time.Time) (time.Duration, bool) {
	const longest = 365 * 24 * time.Hour // More could overflow.
	number := func(name string, unit time.Duration) (time.Duration, bool) {
		count, err := strconv.ParseFloat(header.Get(name), 64)
		if err == nil && count >= 0 {
			return time.Duration(min(count*float64(unit), float64(longest))), true
		}
		return 0, false
	}

	if wait, ok := number("Retry-After-Ms", time.Millisecond); ok {
		return wait, true
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(0, date.Sub(now)), true
	}
	return number("Retry-After", time.Second)
}

// unanswered returns the error of a request whose connection failed. A refused connection is final: no server is
// there, and a second of waiting would not start one.
func unanswered(ctx context.Context, address string, cause error) error {
	err := networkFault(ctx, address, cause)
	if errors.Is(err, Down) && !errors.Is(cause, syscall.ECONNREFUSED) {
		return passingError{error: err}
	}
	return err
}

// refused returns the error of a response that is no completion.
func refused(address string, response *http.Response, body []byte) error {
	err := statusFault(address, response, string(body))
	if mayPass(response.Header, translate.Classify(response.StatusCode, body)) {
		return passingError{err, response.Header}
	}
	return err
}

// mayPass follows the SDKs of OpenAI and Anthropic, except where waiting cannot help: money has run out, the
// conversation is too long, or the server lacks the API.
func mayPass(header http.Header, failure *translate.Failure) bool {
	if failure.Kind == translate.NoCredit || failure.Kind == translate.Overflow || failure.Code == "budget_spent" {
		return false
	}
	if advice, err := strconv.ParseBool(header.Get("X-Should-Retry")); err == nil {
		return advice
	}

	switch failure.Status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented:
		return false
	}
	return failure.Status >= http.StatusInternalServerError || failure.Kind == translate.Overloaded ||
		failure.Kind == translate.RateLimit
}
