package usage

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"berth/onboard/prose"
	"berth/registry"
)

// The largest budgets, which keep every sum far from overflowing.
const (
	maxBudgetTokens = 1e15
	maxBudgetUSD    = 1e8
)

// ParseBudget reads a budget as people type it: 5usd/day, $5, 2M tokens, 2,000,000tokens per month.
func ParseBudget(text string) (registry.Budget, error) {
	form := regexp.MustCompile(`^(\$|us\$|usd)? ?([\d.,_]*\d) ?(k|m|b|thousand|million|billion)? ?` +
		`(\$|usd|dollars?|tokens?)?(?:(?: ?/ ?| per | an? )(day|d|month|mo)| (daily|monthly))?$`)
	found := form.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(text), " ")))
	if found == nil {
		return registry.Budget{}, errors.New("give an amount in usd or tokens, and /day or /month if it is to " +
			"start again, such as 5usd/day or 2000000tokens (a shell drops the $5 of $5/day unless it is quoted)")
	}
	currency, digits, scale, unit, period := found[1], found[2], found[3], found[4], found[5]+found[6]

	amount, err := parseNumber(digits)
	if err != nil {
		return registry.Budget{}, err
	}
	if scale != "" {
		amount *= map[byte]float64{'k': 1e3, 't': 1e3, 'm': 1e6, 'b': 1e9}[scale[0]]
	}

	var budget registry.Budget
	if period != "" {
		budget.Per = map[byte]registry.Period{'d': registry.PerDay, 'm': registry.PerMonth}[period[0]]
	}
	switch inTokens := strings.HasPrefix(unit, "token"); {
	case inTokens == (currency != "") && (inTokens || unit == ""):
		return budget, fmt.Errorf("say which is meant: %[1]susd or %[1]stokens", digits+scale)
	case amount == 0:
		return budget, errors.New("a budget must be more than zero; none lifts it")
	case inTokens && (amount > maxBudgetTokens || amount < 1 || math.Abs(amount-math.Round(amount)) > 1e-3):
		return budget, errors.New("give a whole number of tokens, from 1 to 1,000,000 billion")
	case inTokens:
		budget.Tokens = int64(math.Round(amount))
	case amount > maxBudgetUSD || amount < 1e-6:
		return budget, errors.New("give an amount from 0.000001 to 100 million usd")
	default:
		budget.USD = math.Round(amount*1e6) / 1e6
	}
	return budget, nil
}

// parseNumber takes commas only between thousands, since 2,50 would otherwise be a hundred times what was meant.
func parseNumber(text string) (float64, error) {
	if !regexp.MustCompile(`^(\d*|[1-9]\d{0,2}([,_]\d{3})+)(\.\d+)?$`).MatchString(text) || text == "" {
		return 0, fmt.Errorf("%q is not a number such as 2.50 or 2,000,000", text)
	}
	return strconv.ParseFloat(strings.NewReplacer(",", "", "_", "").Replace(text), 64)
}

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// FormatBudget writes a budget in its canonical spelling, which needs no quotes in a shell.
func FormatBudget(b registry.Budget) string {
	text := formatNumber(b.USD) + "usd"
	if b.Tokens > 0 {
		text = fmt.Sprint(b.Tokens, "tokens")
	}
	return strings.TrimSuffix(text+"/"+string(b.Per), "/")
}

// A Balance is how much of a budget has been used in its current period.
type Balance struct {
	Budget registry.Budget `json:"limit"`
	// Only the members in the budget's own unit are set. What is held is for requests that are under way or were
	// cut off, and counts as used.
	UsedTokens int64     `json:"used_tokens,omitempty"`
	HeldTokens int64     `json:"held_tokens,omitempty"`
	UsedUSD    USD       `json:"used_usd,omitempty"`
	HeldUSD    USD       `json:"held_usd,omitempty"`
	Spent      bool      `json:"spent"`
	Renews     time.Time `json:"renews,omitzero"`
}

// periodOf returns the first day of the budget's current period and the start of the next, if it has periods.
func periodOf(b registry.Budget, now time.Time) (firstDay string, next time.Time) {
	year, month, day := now.UTC().Date()
	switch b.Per {
	case registry.PerDay:
		return dayOf(now), time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC)
	case registry.PerMonth:
		first := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
		return dayOf(first), first.AddDate(0, 1, 0)
	}
	return "", time.Time{}
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// Balance says how much of a budget these lines have used.
func (l Lines) Balance(b registry.Budget, now time.Time) Balance {
	firstDay, next := periodOf(b, now)
	used, balance := l.since(firstDay), Balance{Budget: b, Renews: next}
	if b.Tokens > 0 {
		balance.UsedTokens, balance.HeldTokens = used.Input+used.Output, used.HeldTokens
		balance.Spent = balance.UsedTokens+balance.HeldTokens >= b.Tokens
	} else if b.USD > 0 {
		balance.UsedUSD, balance.HeldUSD = used.Cost, used.HeldCost
		balance.Spent = balance.UsedUSD+balance.HeldUSD >= Dollars(b.USD)
	}
	return balance
}

func (b Balance) String() string {
	text, held := fmt.Sprintf("%s of %s", b.UsedUSD, Dollars(b.Budget.USD)), b.HeldUSD.String()
	if b.Budget.Tokens > 0 {
		text, held = prose.Number(b.UsedTokens)+" of "+prose.Count(b.Budget.Tokens, "token"), prose.Number(b.HeldTokens)
	}
	text += " used" + map[registry.Period]string{registry.PerDay: " today", registry.PerMonth: " this month"}[b.Budget.Per]
	if b.HeldTokens > 0 || b.HeldUSD > 0 {
		text += ", and " + held + " held for requests whose usage is not known"
	}
	if b.Spent {
		text += "; no request leaves"
	}
	return text
}

// Raised returns a budget with room for as much again: twice the limit, or twice what is used if that is more.
func (b Balance) Raised() registry.Budget {
	raised := b.Budget
	if raised.Tokens > 0 {
		raised.Tokens = min(2*max(raised.Tokens, b.UsedTokens+b.HeldTokens), maxBudgetTokens)
	} else {
		usedCents := math.Ceil(float64(b.UsedUSD+b.HeldUSD) / float64(Dollar/100))
		raised.USD = min(2*max(raised.USD, usedCents/100), maxBudgetUSD)
	}
	return raised
}

// A SpentError says that a request did not leave, because the budget is spent.
type SpentError struct{ Balance Balance }

func (e *SpentError) Error() string {
	balance := e.Balance
	balance.Spent = false // The message begins with that.
	text := "the budget is spent: " + balance.String()
	if !e.Balance.Renews.IsZero() {
		text += "; it starts again on " + e.Balance.Renews.Format("2 January at 15:04 UTC")
	}
	return text
}
