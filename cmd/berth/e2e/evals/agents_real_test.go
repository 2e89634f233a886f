package evals

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/onboard/agent"
	"berth/onboard/testbed"
)

func TestTwoRealAgentsAreComparedOnTheExampleTasks(t *testing.T) {
	runtimes, all := []string{testbed.OnBwrap}, os.Getenv("BERTH_TEST_AGENTS") == "all"
	if all {
		runtimes = append(runtimes, testbed.OnDocker)
	}
	for _, runtime := range runtimes {
		t.Run(runtime, func(t *testing.T) { compareRealAgents(t, testbed.NewSite(t, runtime), all) })
	}
}

func compareRealAgents(t *testing.T, s *testbed.Site, everyExample bool) {
	model := testbed.NewToolModel(t)
	place := []string{"--runtime", s.Runtime}
	if s.Engine != nil {
		place = append(place, "--image", testbed.NodeImage(t, s.Engine))
	}
	var packages, arms []string
	for _, name := range []string{"claude-code", "codex"} {
		a, err := agent.LookUp(name)
		require.NoError(t, err)
		packages = append(packages, a.Package+"@"+a.Version)
		arms = append(arms, writeArm(s, name, model.RouteFlags(), place, []string{"--agent", name}))
	}
	testbed.NeedProgram(t, "npm")
	s = s.With("npm_config_registry=" + testbed.NPM(t, packages...).URL)

	// The scripted model runs a prompt's last line. It looks around first, as a real one does.
	const replayed = "tidy-names"
	examples := 0
	for _, folder := range copyExamples(s) {
		if !everyExample && filepath.Base(folder) != replayed {
			require.NoError(t, os.RemoveAll(folder))
			continue
		}
		examples++
		solution, err := os.ReadFile(filepath.Join(folder, "solution", "solve.sh"))
		require.NoError(t, err)
		instruction, err := os.ReadFile(filepath.Join(folder, "instruction.md"))
		require.NoError(t, err)
		s.Write("tasks/"+filepath.Base(folder)+"/instruction.md",
			fmt.Sprintf("%s\nRUN ls -la; find . -type f; echo %s | base64 -d | sh", instruction,
				base64.StdEncoding.EncodeToString(solution)))
	}
	writeTask(s, "only-claude", `RUN echo "$CLAUDECODE" > answer`, `[ "$(cat answer)" = 1 ]`)

	result := evaluate(s, 0, arms...)
	require.Len(t, result.Arms, 2)
	assert.Equal(t, []int{examples + 1, examples}, []int{result.Arms[0].Passed, result.Arms[1].Passed},
		"%+v", result.Trials)
	assert.Equal(t, []string{"only-claude"}, result.Differ)

	for _, each := range result.Trials {
		if each.Task == replayed {
			assert.Regexp(t, `(?s)\ncall \w+:.*\nresult \w+:.*TO_BUY.txt.*\nreply:`,
				s.Run(0, "replay", each.Tape, "--show").Stdout)
			assert.Regexp(t, "^matched", s.Try("replay", each.Tape).Stdout, each.Arm)
		}
	}
	assertNothingIsLeft(s)
}
