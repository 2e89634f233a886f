// Package usage keeps the ledger of what a sandbox's model requests have used, and holds them to a budget.
package usage

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"berth/onboard/prose"
)

// USD is an amount of money in billionths of a dollar, so that sums are exact. In JSON it is a number of dollars.
type USD int64

// Dollar is one US dollar.
const Dollar USD = 1e9

// Dollars converts a number of dollars.
func Dollars(n float64) USD { return USD(math.Round(n * float64(Dollar))) }

// MarshalJSON implements json.Marshaler.
func (u USD) MarshalJSON() ([]byte, error) { return []byte(u.Number()), nil }

// Number writes the exact number of dollars.
func (u USD) Number() string { return formatNumber(float64(u) / float64(Dollar)) }

// UnmarshalJSON implements json.Unmarshaler.
func (u *USD) UnmarshalJSON(text []byte) error {
	n, err := strconv.ParseFloat(string(text), 64)
	*u = Dollars(n)
	return err
}

// String gives cents, and more places for an amount that cents would hide.
func (u USD) String() string {
	text := fmt.Sprintf("$%.2f", float64(u)/float64(Dollar))
	if u > 0 && u < Dollar/10 && u%(Dollar/100) != 0 {
		text = fmt.Sprintf("$%.4f", max(float64(u)/float64(Dollar), 0.0001))
	}
	return text
}

// Totals is what some requests have used. Input includes the tokens that were read from or written to a cache.
type Totals struct {
	Requests   int64 `json:"requests,omitempty"`
	Input      int64 `json:"input_tokens,omitempty"`
	Cached     int64 `json:"cached_tokens,omitempty"`
	CacheWrite int64 `json:"cache_write_tokens,omitempty"`
	Output     int64 `json:"output_tokens,omitempty"`
	Cost       USD   `json:"cost_usd,omitempty"`           // of the requests that have a price
	Unpriced   int64 `json:"unpriced_requests,omitempty"`  // requests whose cost is not known
	Estimated  int64 `json:"estimated_requests,omitempty"` // requests whose answer had no counts

	// The most that requests of unknown outcome may have used beyond the rest. Only a budget counts it.
	HeldTokens int64 `json:"held_tokens,omitempty"`
	HeldCost   USD   `json:"held_usd,omitempty"`
}

// Plus returns the sum of two totals.
func (t Totals) Plus(o Totals) Totals { return t.combine(o, func(a, b int64) int64 { return a + b }) }

func (t Totals) minus(o Totals) Totals { return t.combine(o, func(a, b int64) int64 { return a - b }) }

func (t Totals) combine(o Totals, with func(a, b int64) int64) Totals {
	return Totals{
		Requests: with(t.Requests, o.Requests), Input: with(t.Input, o.Input), Cached: with(t.Cached, o.Cached),
		CacheWrite: with(t.CacheWrite, o.CacheWrite), Output: with(t.Output, o.Output),
		Cost: USD(with(int64(t.Cost), int64(o.Cost))), Unpriced: with(t.Unpriced, o.Unpriced),
		Estimated: with(t.Estimated, o.Estimated), HeldTokens: with(t.HeldTokens, o.HeldTokens),
		HeldCost: USD(with(int64(t.HeldCost), int64(o.HeldCost))),
	}
}

// Figures are totals as users see them.
type Figures struct {
	Requests   int64 `json:"requests"`
	Input      int64 `json:"input_tokens"`
	Cached     int64 `json:"cached_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
	Output     int64 `json:"output_tokens"`
	Cost       *USD  `json:"cost_usd,omitempty"` // nil unless the cost of every request is known
	Unpriced   int64 `json:"unpriced_requests,omitempty"`
	Estimated  int64 `json:"estimated_requests,omitempty"`
}

// Figures returns the totals as users see them.
func (t Totals) Figures() Figures {
	f := Figures{t.Requests, t.Input, t.Cached, t.CacheWrite, t.Output, nil, t.Unpriced, t.Estimated}
	if t.Unpriced == 0 {
		f.Cost = &t.Cost
	}
	return f
}

func (f Figures) String() string {
	text := fmt.Sprintf("%s, %s in and %s out", prose.Count(f.Requests, "request"), prose.Count(f.Input, "token"),
		prose.Number(f.Output))
	if f.Cost != nil {
		text += ", " + f.Cost.String()
	}
	return text
}

// A Key says when and where requests were served.
type Key struct {
	Day      string `json:"day,omitempty"` // in UTC, as 2006-01-02; empty for the days that are no longer kept apart
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"` // empty for the models that are not kept apart
}

func (k Key) compare(o Key) int {
	return cmp.Or(strings.Compare(k.Day, o.Day), strings.Compare(k.Provider, o.Provider),
		strings.Compare(k.Model, o.Model))
}
