package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"sync"
	"time"

	"berth/onboard/agent"
	"berth/onboard/gateway/masking"
	"berth/onboard/inference"
	"berth/onboard/inference/router"
	"berth/onboard/usage"
	"berth/registry"
	"berth/runtime/link"
)

// Traffic is what the gateway saw of the model requests that began during a turn. It cannot tell whose a request is,
// so turns that run at the same time see each other's.
type Traffic struct {
	// Answered counts the requests that a model answered.
	Answered int `json:"answered,omitempty"`
	// Trouble is why the latest request got no answer. It is nil if the route was not to blame.
	Trouble *router.Trouble `json:"trouble,omitempty"`
	// Silence is how long the requests since the latest answer were left waiting until they were given up.
	Silence time.Duration `json:"silence,omitempty"`
	// Refusal is why the budget did not let the latest request leave, or any request if the budget is spent.
	Refusal *usage.Refusal `json:"refusal,omitempty"`
	Used    usage.Totals   `json:"used,omitzero"`
}

func (t *Traffic) add(outcome *router.Outcome) {
	t.Used = t.Used.Plus(outcome.Used)
	// An answer that was already under way says nothing about a budget that is spent.
	if outcome.Refusal != nil || t.Refusal != nil && t.Refusal.Spent == nil && outcome.Answered {
		t.Refusal = outcome.Refusal
	}

	switch {
	case outcome.Answered:
		t.Answered++
		t.Trouble = nil
	case outcome.Trouble != nil:
		t.Trouble = outcome.Trouble
	case outcome.Rejected:
		t.Trouble = nil
	}
}

func (t *Traffic) addSilence(waited time.Duration, outcome *router.Outcome) {
	switch {
	case t.Trouble == nil:
		t.Silence = 0
	case outcome.Trouble != nil && outcome.Trouble.Fault == inference.TooSlow:
		t.Silence += waited
	}
}

// blame returns what a turn should end with, given the agent's own result. Agents word an outage in their own ways,
// and some print it as their reply, so it goes by what the gateway saw.
func (t Traffic) blame(err error) error {
	timedOut := errors.Is(err, agent.ErrTurnTimedOut)
	switch {
	case err != nil && !timedOut && !errors.Is(err, agent.ErrTurnFailed):
		return err
	case t.Refusal != nil:
		return t.Refusal
	case t.Trouble == nil:
		return err
	case t.Trouble.Fault == inference.TooSlow && (timedOut || err == nil):
		return err // The request was given up for the turn's own deadline, or by an agent that did without it.
	}
	return t.Trouble
}

// settleTimeout is how long the end of a watch waits for requests whose clients have just gone.
const settleTimeout = 250 * time.Millisecond

// watches are the turns that are under way. The zero value has none.
type watches struct {
	mu   sync.Mutex
	open map[*turnWatch]struct{}
}

type turnWatch struct {
	traffic  Traffic
	underWay sync.WaitGroup
}

// begin starts a watch, and returns the function that ends it.
func (ws *watches) begin() (end func() Traffic) {
	w := new(turnWatch)
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.open == nil {
		ws.open = map[*turnWatch]struct{}{}
	}
	ws.open[w] = struct{}{}

	return func() Traffic {
		ws.mu.Lock()
		delete(ws.open, w)
		ws.mu.Unlock()

		settling, settled := context.WithTimeout(context.Background(), settleTimeout)
		go func() {
			w.underWay.Wait()
			settled()
		}()
		<-settling.Done()

		ws.mu.Lock()
		defer ws.mu.Unlock()
		return w.traffic
	}
}

// request notes that a request has begun, and returns the function that takes its outcome.
func (ws *watches) request() (done func(*router.Outcome)) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	var watching []*turnWatch
	for w := range ws.open {
		w.underWay.Add(1)
		watching = append(watching, w)
	}

	began := time.Now()
	return func(outcome *router.Outcome) {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		for _, w := range watching {
			w.traffic.add(outcome)
			w.traffic.addSilence(time.Since(cmp.Or(outcome.StalledAt, began)), outcome)
			w.underWay.Done()
		}
	}
}

// serveWatch starts watching before it sends its report, so that the turn's first request cannot be missed.
func (g *gateway) serveWatch(conn net.Conn) {
	end, lines := g.watches.begin(), json.NewEncoder(conn)
	_ = lines.Encode(Report{})
	_, _ = conn.Read(make([]byte, 1)) // A command that has gone ends the watch too.
	_ = lines.Encode(end())
}

// watch runs a turn, and returns what the gateway saw meanwhile, with the error that Traffic.blame makes of the
// turn's. A gateway that is too old to watch, or that dies, has seen nothing.
func (h Handle) watch(ctx context.Context, turn func() error) (traffic Traffic, err error) {
	stream, _, err := h.exchange(ctx, orderWatch, answerTimeout)
	if err != nil {
		return traffic, turn()
	}
	defer stream.Close()

	err = turn()
	limited, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	defer context.AfterFunc(limited, func() { stream.Close() })()
	_, _ = stream.Write([]byte{0}) // If it fails, so does the reading.
	if json.NewDecoder(stream).Decode(&traffic) != nil {
		return Traffic{}, err
	}
	return traffic, traffic.blame(err)
}

// Ask runs a turn of the agent while the gateway watches, so that an outage is not taken for the agent's failure.
// The reply may come with an error, if the agent ended well although the model had stopped answering.
func (h Handle) Ask(
	ctx context.Context, a agent.Agent, guest *link.Client, settings registry.Settings, turn agent.Turn,
) (reply string, traffic Traffic, err error) {
	traffic, err = h.watch(ctx, func() (err error) {
		reply, err = a.Ask(ctx, guest, settings, turn)
		return err
	})
	return traffic.trim(reply, err), traffic, masking.Error(err, settings, h.home.ReadSecret)
}

// trim drops the reply of a turn in which no model spoke, since it is only the agent's wording of the error.
func (t Traffic) trim(reply string, err error) string {
	if err != nil && t.Answered == 0 {
		return ""
	}
	return reply
}
