package gateway

import (
	"context"
	"net/http"

	"berth/onboard/gateway/logfile"
	"berth/onboard/inference/router"
)

// A meter records a response's status, and how it ended.
type meter struct {
	http.ResponseWriter
	status  int
	problem string
	whole   bool // the answer was passed on to its end, after which a client may go
}

// Unwrap lets http.ResponseController reach Flush.
func (m *meter) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func (m *meter) WriteHeader(status int) {
	m.status = status
	m.ResponseWriter.WriteHeader(status)
}

func (m *meter) Write(p []byte) (int, error) {
	if m.status == 0 {
		m.status = http.StatusOK
	}
	return m.ResponseWriter.Write(p)
}

// attributes are the end of the request's line in the log.
func (m *meter) attributes(request context.Context, outcome *router.Outcome) (attributes []any) {
	attributes = logfile.UsageAttributes(outcome.Used)
	if outcome.Unrecorded != nil {
		attributes = append(attributes, "unrecorded", outcome.Unrecorded)
	}
	if m.problem != "" && request.Err() == nil {
		attributes = append(attributes, "error", m.problem)
	}
	if request.Err() != nil && !m.whole {
		attributes = append(attributes, "hung_up", true)
	}
	return attributes
}
