// Package page writes an eval's results as one HTML page, which has no script and loads nothing.
package page

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"io"
	"strconv"

	"berth/onboard/eval/summary"
	"berth/onboard/prose"
)

//go:embed page.css
var styles markup

// Write writes the page. It reads one transcript at a time, so its memory does not grow with their number.
func Write(ctx context.Context, w io.Writer, s summary.Summary, read ReadTranscript) error {
	d := document{bufio.NewWriter(w)}
	d.put(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Berth eval: %s on %s</title>
<style>`, prose.Count(len(s.Arms), "arm"), prose.Count(len(s.Tasks), "task"))
	d.put(styles + "</style>\n<main>\n")

	d.put("<h1>%s on %s</h1>\n", prose.Count(len(s.Arms), "arm"), prose.Count(len(s.Tasks), "task"))
	d.put(`<p class="faint">Berth eval, %s finished`, prose.Count(len(s.Trials), "trial"))
	if s.Pending > 0 {
		d.put(`, <strong class="void">%s still to run</strong>`, prose.Number(int64(s.Pending)))
	}
	d.put("</p>\n")

	d.chart(s.Arms)
	d.arms(s.Arms)
	if s.Judge != nil {
		d.put(`<p class="faint">Judge: %s</p>`, s.Judge.String())
	}
	d.tasks(s)
	if err := d.trials(ctx, s, read); err != nil {
		return err
	}
	d.put("</main>\n</html>\n")
	return d.Flush()
}

// chart draws a bar for each arm's pass rate, and a whisker for its interval.
func (d document) chart(arms []summary.Arm) {
	at := func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }
	d.put("<h2>Pass rate</h2>\n" + `<div class="chart">`)
	for _, arm := range arms {
		rate := arm.Rate
		d.put("\n"+`<span>%s</span><svg role="img" aria-label="%s, interval %s">`, arm.Name, rate.Percent(), rate.Interval())
		for quarter := range 5 {
			x := at(float64(quarter) / 4)
			d.put(`<line class="grid" x1="%s" x2="%s" y2="100%"/>`, x, x)
		}
		if rate != nil {
			low, high := at(rate.Low), at(rate.High)
			d.put(`<rect y="7" height="22" width="%s"/>`, at(rate.Value))
			d.put(`<line x1="%s" x2="%s" y1="18" y2="18"/>`, low, high)
			d.put(`<line x1="%s" x2="%s" y1="12" y2="24"/><line x1="%s" x2="%s" y1="12" y2="24"/>`, low, low, high, high)
		}
		d.put("</svg><b>%s</b>", rate.Percent())
	}
	d.put(`
<div class="axis faint"><span>0%</span><span>50%</span><span>100%</span></div></div>
<p class="faint">The whiskers are 95% Wilson intervals. They say where the rate may settle with more trials of these
tasks, and nothing of other tasks. Void trials are left out.</p>
`)
}

func (d document) arms(arms []summary.Arm) {
	d.put(`<div class="scroll"><table><tr>`)
	for _, heading := range summary.Headings() {
		d.put("<th>%s", heading)
	}
	for _, arm := range arms {
		d.put("\n<tr>")
		for _, cell := range arm.Cells() {
			d.put("<td>%s", cell)
		}
	}
	d.put("</table></div>\n")
}

// tasks writes a table of each arm's score on each task. A score leads to its trials.
func (d document) tasks(s summary.Summary) {
	d.put("<h2>Tasks</h2>\n")
	if len(s.Differ) > 0 {
		d.put(`<p class="faint">The arms differ on %s of %s, shown first and in bold.</p>`,
			strconv.Itoa(len(s.Differ)), prose.Count(len(s.Tasks), "task"))
	}

	d.put(`<div class="scroll"><table class="tasks"><tr><th>Task`)
	for _, arm := range s.Arms {
		d.put("<th>%s", arm.Name)
	}
	for i, task := range s.Tasks {
		if task.Differs() {
			d.put("\n<tr><td><b>%s</b>", task.Name)
		} else {
			d.put("\n<tr><td>%s", task.Name)
		}
		for j, tally := range task.Arms {
			if tally == (summary.Tally{}) {
				d.put("<td>%s", tally.Score())
				continue
			}
			d.put(`<td class="%s"><a href="#%s">%s</a>`, shade(tally), anchor(i, j), tally.Score())
		}
	}
	d.put("</table></div>\n")
}

func shade(t summary.Tally) string {
	switch {
	case t.Counted() == 0:
		return "uncounted"
	case t.Failed == 0:
		return "all"
	case t.Passed == 0:
		return "none"
	}
	return "some"
}

func anchor(task, arm int) string { return fmt.Sprintf("task-%d-arm-%d", task+1, arm+1) }
