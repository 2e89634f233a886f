package inference

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"berth/onboard/inference/translate"
	"berth/registry"
)

// echo is the provider with no model: a transport that answers each API by itself.
type echo struct{}

// echoPreface makes sure that nobody takes the answer for a model's.
const echoPreface = "[echo: no model is attached] "

func (echo) RoundTrip(r *http.Request) (*http.Response, error) {
	var asked []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if asked, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}

	respond := func(status int, kind string, body []byte) (*http.Response, error) {
		return &http.Response{
			StatusCode: status, Header: http.Header{"Content-Type": {kind}}, Request: r,
			ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
		}, nil
	}
	codec := translate.For(registry.Chat)
	failure := &translate.Failure{Kind: translate.NotFound, Message: "the echo provider has no such path"}
	for _, api := range []registry.API{registry.Chat, registry.Messages, registry.Responses} {
		if strings.TrimPrefix(r.URL.Path, "/v1") != PathOf(api) {
			continue
		}
		codec = translate.For(api)
		kind, body, err := echoAnswer(codec, asked)
		if err == nil {
			return respond(http.StatusOK, kind, body)
		}
		failure = translate.AsFailure(err)
	}
	status, body := codec.EncodeFailure(failure)
	return respond(status, "application/json", body)
}

// echoAnswer returns the content type and the body of the answer to a request.
func echoAnswer(codec translate.Codec, asked []byte) (kind string, body []byte, err error) {
	request, err := codec.DecodeRequest(asked)
	if err != nil {
		return "", nil, err
	}
	answer := &translate.Answer{ID: "echo", Model: "echo", Stop: translate.StopEnd,
		Parts: []translate.Part{{Kind: translate.Text, Text: echoPreface + lastPrompt(request)}}}
	if !request.Stream {
		body, err = codec.EncodeAnswer(request, answer)
		return "application/json", body, err
	}

	encoder := codec.NewEncoder(request)
	for _, event := range answer.Events() {
		if body, err = encoder.Encode(body, event); err != nil {
			return "", nil, err
		}
	}
	return "text/event-stream", body, nil
}

// lastPrompt returns what was said last, without the notes that an agent puts after a prompt and in it.
func lastPrompt(request *translate.Request) (prompt string) {
	for _, message := range request.Messages {
		if message.Role != translate.System && message.Role != translate.Developer {
			notes := strings.Split((&translate.Answer{Parts: message.Parts}).Text(), "</system-reminder>")
			prompt = strings.TrimLeft(notes[len(notes)-1], "\n")
		}
	}
	return prompt
}
