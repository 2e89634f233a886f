package gateway

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/tape"
)

func TestATapLosesNoExchangeThatIsUnderWayAtItsEnd(t *testing.T) {
	g, arrived, release := new(gateway), make(chan struct{}), make(chan struct{})
	handler := tapped(&g.tap, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write([]byte("to " + string(body)))
		if string(body) == "slow" {
			close(arrived)
			<-release
			panic(http.ErrAbortHandler)
		}
	}))
	post := func(path, body string) string {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(body)))
		return w.Body.String()
	}
	ours, theirs := net.Pipe()
	defer ours.Close()
	go g.serveTap(theirs, Report{})
	lines := bufio.NewReader(ours)
	_, err := lines.ReadString('\n')
	require.NoError(t, err)
	var kept []tape.Exchange
	received := make(chan error)
	go func() { received <- receive(lines, func(e tape.Exchange) error { kept = append(kept, e); return nil }) }()

	go func() { assert.Panics(t, func() { post("/v1/messages", "slow") }) }()
	<-arrived
	assert.Equal(t, "to quick", post("/v1/responses", "quick"))
	post("/v1/files", "no inference")
	_, err = ours.Write([]byte{0})
	require.NoError(t, err)
	close(release)
	require.NoError(t, <-received)
	post("/v1/responses", "late")

	const text = "text/plain; charset=utf-8"
	assert.Equal(t, []tape.Exchange{
		{Envelope: tape.Envelope{Number: 2, Path: "/v1/responses", Status: 200, ContentType: text}, Request: []byte("quick"), Response: []byte("to quick")},
		{Envelope: tape.Envelope{Number: 1, Path: "/v1/messages", Status: 200, ContentType: text, Broken: true}, Request: []byte("slow"), Response: []byte("to slow")},
	}, kept)
}
