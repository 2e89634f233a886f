package onboard

import (
	"github.com/looplab/fsm"

	"berth/onboard/internal/session"
)

// Codes returns every error code with its exit status. That of "interrupted" has the signal's number added.
func Codes() map[string]int {
	codes := map[string]int{}
	for _, row := range table() {
		codes[row.code] = row.exit
	}
	return codes
}

// diagram draws the table in Mermaid.
func diagram() (string, error) {
	return fsm.VisualizeWithType(newMachine(session.New).fsm, fsm.MermaidStateDiagram)
}
