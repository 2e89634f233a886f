package evals

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/testbed"
)

func TestAfterAJudgesOutageOnlyTheGradingRunsAgain(t *testing.T) {
	t.Parallel()
	testbed.NeedProgram(t, "curl")
	s := testbed.NewSite(t, testbed.OnBwrap)
	s.Onboard()
	writeTask(s, "judged", "Hello",
		`curl -fsSo answer $OPENAI_BASE_URL/chat/completions -d '{"messages": [{"role": "user", "content": "judge"}]}'`)
	flags := []string{writeArm(s, "echo", []string{"--provider", "echo"}), "--judge=demo"}

	s.Model.Override(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	assert.Empty(t, evaluate(s, 5, flags...).Trials)

	s.Model.Override(nil)
	judged := evaluate(s, 0, flags...).byTask()["judged"]
	assert.Equal(t, "passed", judged.Verdict)
	assert.Equal(t, "turn-1.tape", filepath.Base(judged.Tape), "the tape is the first attempt's")
}

func TestATaskThatIsEditedDuringItsTrialGivesNoResult(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	writeTask(s, "edited", "RUN echo 41 > answer", answerIsRight)
	arm := writeArm(s, "wrong", s.RouteFlags())
	s.Model.Override(func(w http.ResponseWriter, r *http.Request) {
		writeTask(s, "edited", "RUN echo 41 > answer", "true")
		s.Model.Answer(w, r)
	})
	assert.Empty(t, evaluate(s, 3, arm).Trials)

	s.Model.Override(nil)
	writeTask(s, "edited", "RUN echo 41 > answer", answerIsRight)
	assert.Equal(t, "failed", evaluate(s, 0, arm).byTask()["edited"].Verdict)
}

func TestNothingIsSpentOnATaskThatItsSolutionFails(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	writeTask(s, "rooted", "RUN echo 42 > answer", answerIsRight)
	s.Write("tasks/rooted/solution/solve.sh", "touch /etc/answer\n")

	result := evaluate(s, 0, "--arm=nop", writeArm(s, "able", s.RouteFlags()))
	require.Len(t, result.Trials, 2)
	for _, each := range result.Trials {
		assert.Equal(t, "void", each.Verdict)
		assert.Regexp(t, "own solution does not pass.*/etc/answer", each.Reason)
	}
	assert.Empty(t, s.Model.Requests())
}

func TestAnEvalThatIsRefusedWritesNothing(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)
	writeTask(s, "one", "Hello", "true")
	s.Write("tasks/one/workspace/first", "")
	s.Write("keyless.yaml", "provider: anthropic\n")
	require.NoError(t, os.Symlink("tasks/one/workspace", filepath.Join(s.Dir, "link")))

	for says, flags := range map[string][]string{
		"at least one --arm":                                        {},
		`"orcle" is not oracle, nop or a`:                           {"--arm=orcle"},
		"then: berth eval tasks --arm keyless.yaml --out results\n": {"--arm=keyless.yaml"},
		"1 or more":          {"--arm=nop", "--trials=0"},
		"from 1 to 256":      {"--arm=nop", "--parallel=0"},
		"no such sandbox":    {"--arm=nop", "--judge=absent"},
		"among the files of": {"--arm=nop", "--out=link/deep/results"},
	} {
		assert.Contains(t, s.Run(2, append([]string{"eval", "tasks", "--out=results"}, flags...)...).Stderr, says)
	}
	assert.NoDirExists(t, filepath.Join(s.Dir, "results"))
	assert.NoDirExists(t, filepath.Join(s.Dir, "link", "deep"))
}

func TestTheDoctorRemovesOnlyWhatAKilledEvalLeft(t *testing.T) {
	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		writeTask(s, "long", "RUN sleep 600 # marmalade", "true")
		eval := s.Command("eval", "tasks", "--out=results", writeArm(s, "slow", s.RouteFlags(), s.SandboxFlags()))
		require.NoError(t, eval.Start())
		t.Cleanup(func() { _ = eval.Process.Kill() })
		require.Eventually(t, func() bool { return strings.Contains(fmt.Sprint(s.Model.Requests()), "marmalade") },
			time.Minute, 50*time.Millisecond)
		assert.Empty(t, harness.CheckOf(t, harness.DoctorReport(s, 0, "--fix"), "evals").Fixed)

		require.NoError(t, eval.Process.Kill())
		require.Error(t, eval.Wait())
		assert.Contains(t, harness.CheckOf(t, harness.DoctorReport(s, 0), "evals").Detail, "killed eval has left: 1")
		assert.NotEmpty(t, harness.CheckOf(t, harness.DoctorReport(s, 0, "--fix"), "evals").Fixed)
		assertNothingIsLeft(s)
	})
}

func TestATaskThatWasCheckedOutOnWindowsIsGradedAsAnyOther(t *testing.T) {

	testbed.OnBoth(t, func(t *testing.T, s *testbed.Site) {
		s.Write("tasks/crlf/instruction.md", "Answer.\r\n")
		s.Write("tasks/crlf/solution/solve.sh", "set -e\r\necho 42 > answer\r\n")
		s.Write("tasks/crlf/tests/reward.sh", "reward() {\r\n  echo $1 > /logs/verifier/reward.txt\r\n}\r\n")
		s.Write("tasks/crlf/tests/test.sh",
			"\ufeff. /tests/reward.sh\r\nif "+answerIsRight+"\r\nthen reward 1\r\nelse reward 0\r\nfi\r\n")

		var verdicts []string
		for _, each := range evaluate(s, 0, "--arm=oracle", writeArm(s, "idle", s.SandboxFlags(), []string{"--provider", "echo"})).Trials {
			verdicts = append(verdicts, each.Verdict)
		}
		assert.Equal(t, []string{"passed", "failed"}, verdicts)
	})
}
