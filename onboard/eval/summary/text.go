package summary

import (
	"fmt"

	"berth/onboard/prose"
)

// Label names a trial for people.
func (t Trial) Label() string { return fmt.Sprintf("%s, %s, trial %d", t.Task, t.Arm, t.Number) }

// Note says why a trial ended as it did, if its verdict alone does not.
func (t Trial) Note() string {
	if t.Reason == "" && t.Reward != nil && *t.Reward != 0 && *t.Reward != 1 {
		return fmt.Sprintf("reward %g", *t.Reward)
	}
	return t.Reason
}

// Headings names the cells of Arm.Cells.
func Headings() []string {
	return []string{"Arm", "Pass rate", "95% interval", "Passed", "Failed", "Void", "Tokens", "Cost", "Median time"}
}

// Cells returns the arm's row in the table of arms, which the terminal and the page share.
func (a Arm) Cells() []string {
	cost, took := "-", "-"
	if a.Usage.Cost != nil {
		cost = a.Usage.Cost.String()
	}
	if a.Counted() > 0 {
		took = prose.Millis(a.Millis)
	}
	return []string{
		a.Name, a.Rate.Percent(), a.Rate.Interval(), fmt.Sprint(a.Passed), fmt.Sprint(a.Failed), fmt.Sprint(a.Void),
		prose.Number(a.Usage.Input + a.Usage.Output), cost, took,
	}
}

// A Cause is one reason for which trials of a task are void.
type Cause struct {
	Task, Reason string
	Trials       int
}

// VoidCauses groups the void trials by task and reason.
func (s Summary) VoidCauses() (causes []Cause) {
	at := map[Cause]int{}
	for _, trial := range s.Trials {
		if trial.Verdict != Void {
			continue
		}
		cause := Cause{Task: trial.Task, Reason: trial.Reason}
		if _, seen := at[cause]; !seen {
			at[cause], causes = len(causes), append(causes, cause)
		}
		causes[at[cause]].Trials++
	}
	return causes
}
