package page

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"berth/onboard/eval/summary"
	"berth/onboard/prose"
	"berth/onboard/tape"
)

// The limits that keep a page small enough for a browser. Transcripts share the first equally.
const (
	maxTranscripts = 64 << 20
	maxStep        = 32 << 10
	minStep        = 400 // a step keeps this much however many there are
)

// ReadTranscript reads the tape at a path. If it fails, the page goes on without that transcript.
type ReadTranscript func(path string) (tape.Transcript, error)

// trials writes every trial under its task, folded.
func (d document) trials(ctx context.Context, s summary.Summary, read ReadTranscript) error {
	if len(s.Trials) == 0 {
		return nil
	}
	type cell struct{ task, arm string }
	byCell := map[cell][]*summary.Trial{}
	for i, trial := range s.Trials {
		at := cell{trial.Task, trial.Arm}
		byCell[at] = append(byCell[at], &s.Trials[i])
	}

	d.put("<h2>Trials</h2>\n")
	for i, task := range s.Tasks {
		d.put("<h3>%s</h3>\n", task.Name)
		for j, arm := range s.Arms {
			for k, trial := range byCell[cell{task.Name, arm.Name}] {
				if k == 0 {
					d.put(`<details id="%s">`, anchor(i, j))
				} else {
					d.put("<details>")
				}
				d.heading(*trial)
				d.tape(trial.Tape, read, maxTranscripts/len(s.Trials))
				d.put("</details>\n")
				if ctx.Err() != nil { // Every tape from here on would look unreadable.
					return context.Cause(ctx)
				}
			}
		}
	}
	return nil
}

func (d document) heading(t summary.Trial) {
	d.put(`<summary><b class="%s">%s</b> %s, trial %s`, string(t.Verdict), string(t.Verdict), t.Arm, strconv.Itoa(t.Number))
	if note := t.Note(); note != "" {
		d.put(` <span class="faint">%s</span>`, note)
	}
	d.put("</summary>\n")

	facts := []string{"No reward"}
	if t.Reward != nil {
		facts[0] = fmt.Sprintf("Reward %g", *t.Reward)
	}
	if t.Millis > 0 {
		facts = append(facts, prose.Millis(t.Millis))
	}
	if t.Usage.Requests > 0 {
		facts = append(facts, t.Usage.Figures().String())
	}
	d.put(`<p class="faint">%s</p>`, strings.Join(facts, " · "))
}

// tape writes a trial's transcript in about so many bytes of text.
func (d document) tape(path string, read ReadTranscript, room int) {
	if path == "" {
		d.put(`<p class="faint">This trial has no tape.</p>`)
		return
	}
	t, err := read(path)
	if err != nil {
		// The error is left out: it names paths of the host, and people share the page.
		d.put(`<p class="failed">The tape cannot be read. <code>berth replay TAPE --show</code> says why.</p>`)
		return
	}

	room = min(max(room/(len(t.Steps)+1), minStep), maxStep)
	d.put(`<p class="faint">Agent %s, model %s</p>`, cmp.Or(t.Agent, "unknown"), cmp.Or(t.Model, "unknown"))
	d.step("Prompt", t.Prompt, room)
	for _, step := range t.Steps {
		if step.Kind == tape.StepCall {
			step.Text = readableArguments(step.Text)
		}
		d.step(title(step), step.Text, room)
	}
	if t.Failure != "" {
		d.step("The turn failed", t.Failure, room)
	}
}

func title(step tape.Step) string {
	switch step.Kind {
	case tape.StepReasoning:
		return "Reasoning"
	case tape.StepReply:
		return "Model"
	case tape.StepCall:
		return "Call to " + step.Tool
	case tape.StepResult:
		return "Result of " + step.Tool
	case tape.StepError:
		return "Error"
	}
	return string(step.Kind)
}

// step writes one text. A long one loses its middle, since a command's output tends to end with what matters.
func (d document) step(title, text string, room int) {
	const block = "<pre>\n%s</pre>" // A browser drops the line end that follows <pre>, which must not be the text's own.
	d.put("\n<h4>%s</h4>", title)
	if len(text) <= room {
		d.put(block, text)
		return
	}
	head, tail := strings.ToValidUTF8(text[:room/2], ""), strings.ToValidUTF8(text[len(text)-room/2:], "")
	d.put(block+`<p class="faint">%s bytes are left out here. <code>berth replay TAPE --show</code> prints them.</p>`+block,
		head, prose.Number(int64(len(text)-len(head)-len(tail))), tail)
}
