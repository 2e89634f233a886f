package eval

import (
	"fmt"
	"strings"

	"berth/onboard/eval/results"
	"berth/onboard/eval/task"
)

// pendingChecks returns a check of its own solution for each task that has trials to run, and is still owed one.
func (r *runner) pendingChecks(pending []results.Key) (checks []results.Key) {
	seen := map[string]bool{}
	for _, key := range pending {
		t := r.tasks[key.Task]
		if !seen[t.Name] && t.Solution.Dir != "" && t.Unsupported == "" && r.folder.OwesCheck(t.Name) {
			checks = append(checks, results.CheckOf(t.Name))
		}
		seen[t.Name] = true
	}
	return checks
}

// whyUnpassable says why a task is void for every arm, if it is. check is the grade of its own solution, if it has one.
func whyUnpassable(t task.Task, check *results.Grade) string {
	if t.Unsupported != "" || check == nil || check.Verdict == results.Passed {
		return t.Unsupported
	}

	var grounds []string
	if check.Reward != nil {
		grounds = append(grounds, fmt.Sprintf("its reward is %g", *check.Reward))
	}
	if check.Reason != "" {
		grounds = append(grounds, check.Reason)
	}
	return "the task's own solution does not pass: " + strings.Join(append(grounds, t.Caveats...), "; ")
}
