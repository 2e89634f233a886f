package tui

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/docker/go-units"

	"berth/onboard/files"
	"berth/onboard/prose"
	"berth/onboard/report"
)

// Snapshot prints the result of a subcommand of `berth snapshot`.
func Snapshot(w, warnings io.Writer, verb string, r files.SnapshotResult) {
	for _, warning := range r.Warnings {
		fmt.Fprintln(warnings, "berth:", line(warning))
	}
	ref, size := r.Name+":"+r.Tag, prose.Count(r.Files, "file")+", "+units.BytesSize(float64(r.Bytes))
	if r.Skipped > 0 {
		size += fmt.Sprintf("; %d sockets, FIFOs or devices skipped", r.Skipped)
	}
	switch verb {
	case "create":
		fmt.Fprintf(w, "Took the snapshot %s (%s).\n", ref, size)
	case "restore":
		kept := r.Name + ":" + r.Kept
		if len(r.Folders) > 0 {
			kept = "in " + line(strings.Join(r.Folders, " and "))
		}
		fmt.Fprintf(w, "Restored %s (%s). What it replaced is %s.\n", ref, size, kept)
	case "remove":
		fmt.Fprintf(w, "%s is gone.\n", ref)
	case "export":
		fmt.Fprintf(w, "Exported %s to %s (%s).\n", ref, line(r.File), size)
	case "import":
		fmt.Fprintf(w, "Imported %s as %s (%s).\n", line(r.File), ref, size)
	}
}

// Snapshots prints a table of a sandbox's snapshots.
func Snapshots(w io.Writer, name string, all []files.SnapshotResult) {
	if len(all) == 0 {
		fmt.Fprintf(w, "There are no snapshots. Take one with `berth snapshot create %s`.\n", name)
		return
	}
	rows := [][]string{{"TAG", "TAKEN", "FILES", "SIZE"}}
	for _, s := range all {
		row := []string{s.Tag, s.Time.Local().Format(time.DateTime), fmt.Sprint(s.Files),
			units.BytesSize(float64(s.Bytes))}
		if s.Status == report.StatusDamaged {
			row = []string{s.Tag, "damaged: " + s.Detail}
		}
		if s.Status == files.StatusAside {
			row = append(row[:2], "-", "not a snapshot: the files were moved to "+line(strings.Join(s.Folders, " and ")))
		}
		rows = append(rows, row)
	}
	table(w, rows)
}
