package router

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"berth/onboard/inference"
	"berth/onboard/inference/internal/rawjson"
	"berth/onboard/inference/translate"
)

// fallback is the link that gives a call its route and model, and moves it on when a route is unavailable.
type fallback struct {
	routes []*Route
	health *health
	maker  string
	// silence is how long a route may take to begin a stream while another could serve.
	silence time.Duration
	next    Send
}

// An attempt is what came of a call on one route.
type attempt struct {
	answer  *http.Response
	err     error
	route   *Route
	model   string
	trouble *Trouble
}

func (a attempt) discard() {
	if a.answer != nil {
		a.answer.Body.Close()
	}
}

// cannotTranslate reports whether the call never left, because the route's API has no way to say it.
func (a attempt) cannotTranslate() bool {
	failure, refused := errors.AsType[*translate.Failure](a.err)
	return refused && failure.Kind == translate.Invalid && failure.Code == ""
}

func (f fallback) send(ctx context.Context, call Call) (*http.Response, error) {
	if !call.isCompletion() { // Many endpoints lack these paths, so they say nothing about a route.
		return f.next(ctx, onRoute(call, f.routes[f.health.serving()], f.maker))
	}

	order := f.health.order(time.Now())
	if call.Recheck {
		order = f.recheck(ctx, call)
	}
	var chosen attempt
	for tried, place := range order {
		last := tried == len(order)-1
		got := f.try(ctx, call, f.routes[place], !last)
		unable := got.trouble != nil || place > 0 && got.cannotTranslate()
		// If no route can serve, the client hears from the earliest: that is the one to get working.
		if tried == 0 || !unable || place < chosen.route.Place {
			chosen.discard()
			chosen = got
		} else {
			got.discard()
		}

		misconfigured := place == 0 && got.trouble != nil && !got.trouble.IsOutage()
		if !unable || misconfigured || ctx.Err() != nil {
			break
		}
		if got.trouble != nil && !last {
			call.Outcome.Passed = append(call.Outcome.Passed, got.trouble)
		}
	}
	call.Outcome.Route, call.Outcome.Model, call.Outcome.Trouble = chosen.route, chosen.model, chosen.trouble
	return chosen.answer, chosen.err
}

// recheck tries each fallback that is failing, and returns the order in which no route rests.
func (f fallback) recheck(ctx context.Context, call Call) (order []int) {
	for place, route := range f.routes {
		order = append(order, place)
		if place == 0 || !f.health.isFailing(place) {
			continue
		}
		call.Outcome = new(Outcome)
		got := f.try(ctx, call, route, true)
		if got.answer != nil {
			_, _ = io.Copy(io.Discard, got.answer.Body) // The body notes its own failure.
		}
		got.discard()
	}
	return order
}

// tooSlowAfter is how long a client has to have waited before its hanging up says that the endpoint is too slow.
const tooSlowAfter = 10 * time.Second

// try sends a call on one route. With hold, it returns only once it is known whether the route is answering.
func (f fallback) try(client context.Context, call Call, route *Route, hold bool) (got attempt) {
	call = onRoute(call, route, f.maker)
	got.route, got.model, call.Outcome.Via = route, call.Model, ""

	ctx, cancel := context.WithCancelCause(client)
	if hold {
		limit := f.silenceFor(call)
		call.silence = &silenceTimer{time.AfterFunc(limit, func() { cancel(errSilent) }), limit}
		defer call.silence.stop()
	}
	began := time.Now()
	var failure *translate.Failure
	got.answer, got.err = f.next(ctx, call) //nolint:bodyclose // The attempt carries it to the caller.
	if got.err == nil {
		failure, got.err = readOpening(got.answer, hold)
	}

	_, refused := errors.AsType[*translate.Failure](got.err)
	switch {
	case got.err == nil && failure == nil:
		f.follow(client, call, got.answer)
		got.answer.Body = releasingBody{got.answer.Body, cancel}
		return got
	case got.err == nil:
		got.trouble = troubleIn(call, failure, got.answer.Header)
		call.Outcome.Rejected = got.trouble == nil
	case refused:
	case client.Err() == nil:
		got.trouble = networkTrouble(ctx, call, got.err)
	case time.Since(began) >= tooSlowAfter: // The client chose to go, so the route is not marked.
		cancel(nil)
		return attempt{err: got.err, route: route, model: got.model, trouble: newTrouble(call, inference.TooSlow, "")}
	}

	cancel(nil)
	if got.err != nil {
		got.answer = nil
	}
	if got.trouble != nil {
		f.health.failed(got.trouble)
	}
	return got
}

// A silenceTimer gives up on a route that has not begun to answer. A nil one does nothing.
type silenceTimer struct {
	timer *time.Timer
	limit time.Duration
}

func (s *silenceTimer) stop() {
	if s != nil {
		s.timer.Stop()
	}
}

func (s *silenceTimer) restart() {
	if s != nil {
		s.timer.Reset(s.limit)
	}
}

// silenceFor gives more time to an answer that is not streamed, since nothing of it comes until it is whole.
func (f fallback) silenceFor(call Call) time.Duration {
	streamed := false
	rawjson.Skim(call.Body, func(name string, _, value []byte) {
		streamed = streamed || name == "stream" && string(value) == "true"
	})
	if streamed {
		return f.silence
	}
	return 3 * f.silence
}

// follow notes how an answer ends. Until then the route counts as working.
func (f fallback) follow(client context.Context, call Call, answer *http.Response) {
	f.health.worked(call.Route.Place)
	call.Outcome.Answered = true
	failed := func(trouble *Trouble) {
		if trouble != nil && client.Err() == nil {
			f.health.failed(trouble)
			call.Outcome.Trouble, call.Outcome.Answered = trouble, false
		}
	}
	heard := time.Now()
	observe(answer, func(data []byte) {
		heard = time.Now()
		if failure := translate.FailureIn(data); failure != nil {
			failed(troubleIn(call, failure, nil))
		}
	}, func(err error) {
		failed(networkTrouble(client, call, err))
		// The client gave up on an answer that had stalled. That was its choice, so the route is not marked.
		if client.Err() != nil && time.Since(heard) >= tooSlowAfter {
			call.Outcome.Trouble, call.Outcome.Answered = newTrouble(call, inference.TooSlow, ""), false
			call.Outcome.StalledAt = heard
		}
	})
}

// onRoute puts the route's model on a call, unless the agent may choose: on its own maker's provider it knows the
// models, and uses several. A fallback always gets its own model, which may be all that sets it apart.
func onRoute(call Call, route *Route, maker string) Call {
	call.Route, call.Model, call.ToMaker = route, route.Model, maker == route.Provider.Name
	if route.Place == 0 && call.ToMaker {
		call.Model = cmp.Or(chosenModel(call.Body), call.Model)
	}
	call.Outcome.Route, call.Outcome.Model = route, call.Model
	call.Body = withModel(call.Body, call.Model)
	return call
}
