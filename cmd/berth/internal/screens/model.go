package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// fix is the command with which the model mends the project of scenes.sh.
const fix = `sed -i 's/sum(prices\[1:\])/sum(prices)/' cart.py && git commit -qam 'Count the first item'`

// serveModel answers chat completions from a script, at about a small model's pace.
// A prompt that says "too many" is refused as over the rate limit.
func serveModel(address string) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"id":"example-coder"},{"id":"example-large"},{"id":"example-small"}]}`)
	})
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "too many") {
			http.Error(w, `{"error":{"message":"Rate limit reached"}}`, http.StatusTooManyRequests)
			return
		}

		reply := replyTo(body)
		time.Sleep(time.Duration(150+len(body)%300) * time.Millisecond)
		fmt.Fprintf(w, `{"choices":[{"message":{"role":"assistant",%s}}],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`,
			reply, len(body)/4, len(reply)/4)
	})
	return http.ListenAndServe(address, mux)
}

// replyTo returns the members of the message that answers a request.
func replyTo(body []byte) string {
	var asked struct {
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct{ Role string }
	}
	_ = json.Unmarshal(body, &asked)

	switch {
	case len(asked.Tools) > 0 && asked.Tools[0].Function.Name != "shell": // the probe's tool
		return toolCall(asked.Tools[0].Function.Name, "{}")
	case !strings.Contains(string(body), "total is wrong"):
		return `"content":"Hello."`
	case asked.Messages[len(asked.Messages)-1].Role == "tool":
		return `"content":"It left out the first item. I fixed that, and committed."`
	}
	return toolCall("shell", fmt.Sprintf(`{"command":%q}`, fix))
}

func toolCall(name, arguments string) string {
	return fmt.Sprintf(`"tool_calls":[{"id":"c1","type":"function","function":{"name":%q,"arguments":%q}}]`, name, arguments)
}
