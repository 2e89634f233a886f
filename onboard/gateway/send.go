package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"berth/onboard/messaging/outbox"
	"berth/runtime/link"
)

const (
	// sendPath is where the guest's inference port takes the requests of `berth send`.
	sendPath = "/berth/send"
	// sendTimeout bounds the transfer of one request.
	sendTimeout = 5 * time.Minute
	// maxSendRate is how many requests are taken in a minute. The host and the sandbox each have that many, so that a
	// workload cannot use up the host's.
	maxSendRate = 30
)

// A sendRate has the times of the last minute's requests.
type sendRate struct {
	mu    sync.Mutex
	times []time.Time
}

// take counts a request, or refuses it.
func (r *sendRate) take(now time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.times = slices.DeleteFunc(r.times, func(then time.Time) bool { return now.Sub(then) >= time.Minute })
	if len(r.times) >= maxSendRate {
		wait := r.times[0].Add(time.Minute).Sub(now).Truncate(time.Second) + time.Second
		return outbox.Refuse(outbox.TooMany, fmt.Sprint("wait ", wait),
			"the limit of %d messages in a minute is reached", maxSendRate)
	}
	r.times = append(r.times, now)
	return nil
}

// withSends serves `berth send` inside the sandbox, and leaves all other requests to next.
func (g *gateway) withSends(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || r.URL.Path != sendPath {
			next.ServeHTTP(w, r)
			return
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(sendTimeout))
		answer, err := g.takeSend(r.Body, &g.insideSends)
		if err != nil { // the cause may name the host's paths
			answer.Refusal.Message = "the host could not store the message"
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
}

// serveSend serves `berth send` on the host.
func (g *gateway) serveSend(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(sendTimeout))
	lines := json.NewEncoder(conn)
	_ = lines.Encode(Report{})
	answer, _ := g.takeSend(conn, &g.hostSends)
	_ = lines.Encode(answer)
}

// takeSend stores an untrusted request. The error is set if the host, and not the request, caused the refusal.
func (g *gateway) takeSend(from io.Reader, rate *sendRate) (answer outbox.Answer, err error) {
	request, contents, err := outbox.Decode(from)
	if err == nil {
		defer io.Copy(io.Discard, contents) //nolint:errcheck // a sender that is still writing would miss the answer
		err = rate.take(time.Now())
	}
	if err == nil && request.Name == g.ref.Name {
		err = outbox.Refuse(outbox.NameGiven, "leave out the name, or quote a text that begins with it",
			"inside a sandbox, `berth send` takes no sandbox's name")
	}
	if err == nil {
		masker := g.masker.Load()
		request.Text = masker.Text(strings.ToValidUTF8(request.Text, "\uFFFD"))
		for i, file := range request.Files {
			request.Files[i].Name = masker.Text(file.Name)
		}
		answer.Receipt, err = g.hub.Send(request, masker.Reader(contents, '*'))
	}

	if err == nil || errors.As(err, &answer.Refusal) {
		return answer, nil
	}
	g.log.Warn("send refused", "error", err)
	answer.Refusal = &outbox.Refusal{Reason: outbox.NotStored, Message: "the message could not be stored: " + err.Error(),
		Fix: "fix what `berth doctor " + g.ref.Name + "` finds on the host"}
	return answer, err
}

// Send gives the gateway an encoded outbox.Request, and returns once the message is on disk.
func (h Handle) Send(ctx context.Context, request io.Reader) (outbox.Receipt, error) {
	stream, _, err := h.exchange(ctx, orderSend, answerTimeout)
	if err != nil {
		return outbox.Receipt{}, err
	}
	defer stream.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, sendTimeout, ErrHung)
	defer cancel()
	defer context.AfterFunc(ctx, func() { stream.Close() })()

	var receipt outbox.Receipt
	if _, err = io.Copy(stream, request); err == nil {
		receipt, err = outbox.ReadAnswer(stream)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return receipt, err
}

// SendFromInside is Handle.Send for a process in a sandbox.
func SendFromInside(ctx context.Context, request io.Reader) (outbox.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+link.InferenceAddr+sendPath, request)
	if err != nil {
		return outbox.Receipt{}, err
	}
	answer, err := new(http.Transport).RoundTrip(post)
	if err != nil {
		return outbox.Receipt{}, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return outbox.Receipt{}, outbox.Refuse(outbox.NotStored, "wait for the sandbox's gateway to come back",
			"the gateway did not take the message: %s", answer.Status)
	}
	return outbox.ReadAnswer(answer.Body)
}
