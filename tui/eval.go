package tui

import (
	"fmt"
	"io"
	"strings"

	"berth/onboard/eval/summary"
	"berth/onboard/prose"
)

// listedTasks is how many tasks a list under the table of arms shows. The page has all of them.
const listedTasks = 20

// Eval writes the table of arms, the tasks on which they differ, and why trials are void.
func Eval(w io.Writer, s summary.Summary) {
	rows := [][]string{summary.Headings()}
	for i, heading := range rows[0] {
		rows[0][i] = strings.ToUpper(heading)
	}
	for _, arm := range s.Arms {
		rows = append(rows, arm.Cells())
	}
	table(w, rows)
	if s.Judge != nil {
		fmt.Fprintf(w, "Judge: %s\n", s.Judge)
	}

	differingTasks(w, s)
	voidCauses(w, s.VoidCauses())
	if s.Pending > 0 {
		fmt.Fprintf(w, "\nStill to run: %s.\n", prose.Count(s.Pending, "trial"))
	}
}

func differingTasks(w io.Writer, s summary.Summary) {
	if len(s.Differ) == 0 {
		return
	}
	fmt.Fprintf(w, "\nThe arms differ on %d of %s:\n", len(s.Differ), prose.Count(len(s.Tasks), "task"))
	rows := [][]string{{"TASK"}}
	for _, arm := range s.Arms {
		rows[0] = append(rows[0], arm.Name)
	}
	for _, task := range s.Tasks[:min(len(s.Differ), listedTasks)] {
		row := []string{task.Name}
		for _, tally := range task.Arms {
			row = append(row, tally.Score())
		}
		rows = append(rows, row)
	}
	table(w, rows)
	unlisted(w, len(s.Differ))
}

func voidCauses(w io.Writer, causes []summary.Cause) {
	if len(causes) == 0 {
		return
	}
	fmt.Fprintln(w, "\nVoid, and left out of the rates:")
	for _, cause := range causes[:min(len(causes), listedTasks)] {
		fmt.Fprintf(w, "%s (%s): %s\n", line(cause.Task), prose.Count(cause.Trials, "trial"), line(cause.Reason))
	}
	unlisted(w, len(causes))
}

func unlisted(w io.Writer, all int) {
	if all > listedTasks {
		fmt.Fprintf(w, "The page has %d more.\n", all-listedTasks)
	}
}

// EvalPage says where an eval's page is, if one was written.
func EvalPage(w io.Writer, path string) {
	if path != "" {
		fmt.Fprintf(w, "\nThe chart and each transcript are in %s\n", line(path))
	}
}
