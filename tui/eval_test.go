package tui

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"berth/onboard/eval/summary"
)

func TestEvalListsArmsDifferencesAndVoidTrials(t *testing.T) {
	var out strings.Builder
	Eval(&out, summary.Of([]string{"root", "sort\x1b[2J"}, []string{"new", "old"}, 1, []summary.Trial{
		{Task: "root", Arm: "new", Number: 1, Verdict: summary.Void, Reason: "its solution\nfails"},
		{Task: "sort\x1b[2J", Arm: "new", Number: 1, Verdict: summary.Passed, Millis: 1200},
		{Task: "sort\x1b[2J", Arm: "old", Number: 1, Verdict: summary.Failed, Millis: 80},
	}))
	assert.Equal(t, `ARM  PASS RATE  95% INTERVAL  PASSED  FAILED  VOID  TOKENS  COST   MEDIAN TIME
new  100%       21-100%       1       0       1     0       $0.00  1.2s
old  0%         0-79%         0       1       0     0       $0.00  80 ms

The arms differ on 1 of 2 tasks:
TASK  new  old
sort  1/1  0/1

Void, and left out of the rates:
root (1 trial): its solution fails

Still to run: 1 trial.
`, out.String())
}

func TestEvalProgressFollowsTrials(t *testing.T) {
	first := summary.Trial{Task: "a", Arm: "new", Number: 1, Verdict: summary.Failed, Reason: "out of\x1b[2J time"}
	second, third := summary.Trial{Task: "b", Arm: "new", Number: 1}, summary.Trial{Task: "c", Arm: "new", Number: 1}
	var log strings.Builder
	plain, live := PlainEval(&log), &evalProgress{canvas: canvas{width: 80, height: 24, ticks: 10}}
	for _, e := range []summary.Event{
		{Kind: summary.Began, Total: 4, Done: 1},
		{Kind: summary.Working, Trial: first, Message: "working"},
		{Kind: summary.Working, Trial: second, Message: "working"},
		{Kind: summary.Working, Trial: third, Message: "working"},
		{Kind: summary.Warning, Message: "no cgroup"},
		{Kind: summary.Working, Trial: second, Message: "grading"},
		{Kind: summary.Dropped, Trial: third},
		{Kind: summary.Finished, Trial: first},
	} {
		plain(e)
		live.Update(e)
	}

	assert.Equal(t, "Trials to run: 3 of 4\nwarning: no cgroup\n[2/4] failed a, new, trial 1: out of time\n", log.String())
	assert.Regexp(t, `^warning: no cgroup
✗ failed  a, new, trial 1: out of time
⠋ \w+ +b, new, trial 1: grading
█{9}░{9} 2/4  0 passed, 1 failed, 0 void, 1 from before$`, live.View())

	live.height = 2
	assert.Regexp(t, `^█.* 2/4 .*$`, live.View(), "a short terminal keeps the count")
}
