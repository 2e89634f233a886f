package tui

import (
	"fmt"
	"io"

	"berth/onboard/repo"
)

// Pushed writes what a push did, and its warnings to another writer.
func Pushed(w, warnings io.Writer, p repo.Pushed) {
	Warnings(warnings, p.Warnings...)
	if len(p.Branches) == 0 {
		fmt.Fprintf(w, "%s has your branches already.\n", p.Name)
		return
	}

	var rows [][]string
	for _, b := range p.Branches {
		change := fmt.Sprintf("%.7s..%.7s", b.Was, b.Commit)
		switch {
		case b.Commit == "":
			change = "deleted"
		case b.Was == "":
			change = fmt.Sprintf("new, at %.7s", b.Commit)
		}
		rows = append(rows, []string{"host/" + b.Branch, change})
	}
	fmt.Fprintf(w, "Pushed to %s:\n", p.Name)
	table(w, rows)
}
