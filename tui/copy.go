package tui

import (
	"fmt"
	"io"

	"github.com/docker/go-units"

	"berth/onboard/manage"
	"berth/onboard/prose"
)

// Copied writes what a copy did, and its notices to another writer.
func Copied(w, notices io.Writer, r manage.CopyResult) {
	for _, notice := range r.Notices {
		fmt.Fprintf(notices, "berth: %s: %s\n", line(notice.Path), line(notice.Text))
	}
	totals := prose.Count(r.Files+r.Links, "file") + ", " + units.BytesSize(float64(r.Bytes))
	if r.Skipped > 0 {
		totals += fmt.Sprintf(", %d skipped", r.Skipped)
	}
	fmt.Fprintf(w, "Copied %s to %s (%s).\n", line(r.From), line(r.To), totals)
}
