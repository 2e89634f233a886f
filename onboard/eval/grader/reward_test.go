package grader

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/eval/results"
	"berth/onboard/gateway"
	"berth/onboard/inference"
	"berth/onboard/inference/router"
	"berth/onboard/throwaway"
	"berth/onboard/usage"
)

func TestARewardIsReadAsScriptsWriteIt(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       float64
	}{
		{"reward.txt", "1\n", 1},
		{"reward.txt", "\ufeff 1.0\r\n", 1},
		{"reward.txt", ".75", 0.75}, // as bc prints it
		{"reward.txt", "-1", -1},
		{"reward.json", "1", 1},
		{"reward.json", "\ufeff{\r\n\"reward\": 0.5, \"note\": \"fair\", \"speed\": 0}\r\n", 0.5},
		{"reward.json", `{"accuracy": 1}`, 1},
		{"reward.json", `{"builds": 1, "style": 0.25}`, 0.25},
	} {
		reward, err := rewardFile{c.name, []byte(c.text)}.parse()
		require.NoError(t, err, c.text)
		assert.InDelta(t, c.want, reward, 0, c.text)
	}
}

func TestARewardThatIsNoNumberIsVoidAndSaysWhy(t *testing.T) {
	for _, c := range []struct{ name, text, why string }{
		{"reward.txt", " \n", "it is empty"},
		{"reward.txt", "NaN", "not a number"},
		{"reward.txt", "inf", "not a number"},
		{"reward.txt", "0\n1\n", `"0\n1" is not a number`},
		{"reward.txt", "1" + strings.Repeat(" ", maxReward), "limit of 64 KiB"},
		{"reward.json", "{}", "no reward"},
		{"reward.json", `{"reward": 1`, "unexpected end"},
		{"reward.json", `{"reward": null}`, "not a number"},
		{"reward.json", `{"a": 1, "b": true}`, `"b": "true" is not a number`},
	} {
		result := conclude(throwaway.Judgement{}, rewardFile{c.name, []byte(c.text)}, nil)
		assert.Equal(t, results.Void, result.Verdict, c.why)
		assert.Nil(t, result.Reward)
		assert.Contains(t, result.Reason, c.name)
		assert.Contains(t, result.Reason, c.why)
	}
}

func FuzzReward(f *testing.F) {
	for _, seed := range []string{"1", "0.5\r\n", "1e999", `{"reward": 1}`, `{"a": 1, "b": [0]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, name := range []string{"reward.txt", "reward.json"} {
			result := conclude(throwaway.Judgement{}, rewardFile{name, text}, nil)
			require.Equal(t, result.Verdict == results.Void, result.Reward == nil)
			require.NotContains(t, result.Reason, "\x1b")
			if result.Reward != nil {
				require.False(t, math.IsNaN(*result.Reward) || math.IsInf(*result.Reward, 0))
				require.Equal(t, *result.Reward >= 1, result.Verdict == results.Passed)
			}
		}
	})
}

func TestOnlyAJudgeThatDidNotAnswerPauses(t *testing.T) {
	slow := &router.Trouble{Fault: inference.TooSlow}
	require.NoError(t, judgeError("j", gateway.Traffic{Answered: 1}))
	require.NoError(t, judgeError("j", gateway.Traffic{Answered: 1, Trouble: slow}))
	require.ErrorIs(t, judgeError("j", gateway.Traffic{Trouble: slow}), slow)
	spent := &usage.Refusal{}
	require.ErrorIs(t, judgeError("j", gateway.Traffic{Answered: 1, Refusal: spent}), spent)
}
