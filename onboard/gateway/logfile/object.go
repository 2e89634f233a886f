package logfile

import (
	"strconv"
	"time"

	"berth/onboard/usage"
)

// An Object is one line of the log, for programs. A line that the logger did not write is all Message.
type Object struct {
	Time    time.Time `json:"time,omitzero"`
	Level   string    `json:"level,omitempty"`
	Message string    `json:"message"`
	// Request is nil unless the line is about an inference request.
	Request *Request `json:"request,omitempty"`
	// Details are the line's other attributes.
	Details map[string]string `json:"details,omitempty"`
}

// A Request is what the log keeps of an inference request.
type Request struct {
	Path       string     `json:"path"`
	Model      string     `json:"model"`
	Status     int        `json:"status"` // 0 if the client left before there was one
	LatencyMS  float64    `json:"latency_ms"`
	Input      int64      `json:"input_tokens"`
	Cached     int64      `json:"cached_tokens"`
	CacheWrite int64      `json:"cache_write_tokens"`
	Output     int64      `json:"output_tokens"`
	Cost       *usage.USD `json:"cost_usd,omitempty"`
	Estimated  bool       `json:"estimated,omitempty"`
	HungUp     bool       `json:"hung_up,omitempty"`
	Problem    string     `json:"error,omitempty"`
}

// ObjectOf reads one line of the log.
func ObjectOf(line string) Object {
	attributes, _ := attributesOf(line, len(line))
	take := func(key string) string {
		defer delete(attributes, key)
		return attributes[key]
	}
	number := func(key string) int64 {
		n, _ := strconv.ParseInt(take(key), 10, 64) // It is 0 if the line has none.
		return n
	}

	when, err := time.Parse(time.RFC3339, take("time"))
	if err != nil || attributes["msg"] == "" {
		return Object{Message: line}
	}
	o := Object{Time: when, Level: take("level"), Message: take("msg"), Details: attributes}
	if o.Message != "request" {
		return o
	}

	latency, _ := time.ParseDuration(take("latency"))
	o.Request = &Request{
		Path: take("path"), Model: take("model"), Status: int(number("status")),
		LatencyMS: float64(latency) / float64(time.Millisecond),
		Input:     number("input_tokens"), Cached: number("cached_tokens"), CacheWrite: number("cache_write_tokens"),
		Output: number("output_tokens"), Estimated: take("estimated") == "true", HungUp: take("hung_up") == "true",
		Problem: take("error"),
	}
	if cost, err := strconv.ParseFloat(take("cost_usd"), 64); err == nil {
		o.Request.Cost = new(usage.Dollars(cost))
	}
	return o
}

// UsageAttributes are what a request's line in the log says of its usage.
func UsageAttributes(used usage.Totals) (attributes []any) {
	if used.Requests == 0 {
		return nil
	}
	attributes = append(attributes, "input_tokens", used.Input, "output_tokens", used.Output)
	if used.Cached > 0 {
		attributes = append(attributes, "cached_tokens", used.Cached)
	}
	if used.CacheWrite > 0 {
		attributes = append(attributes, "cache_write_tokens", used.CacheWrite)
	}
	if used.Unpriced == 0 {
		attributes = append(attributes, "cost_usd", used.Cost.Number())
	}
	if used.Estimated > 0 {
		attributes = append(attributes, "estimated", true)
	}
	return attributes
}
