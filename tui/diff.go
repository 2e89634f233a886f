package tui

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"berth/onboard/fault"
	"berth/onboard/prose"
	"berth/onboard/repo"
)

// Patch writes a diff's patch, in colour if getenv is not nil and allows it.
func Patch(w io.Writer, text string, getenv func(string) string) {
	colours := paletteIf(getenv)
	if colours == (palette{}) {
		fmt.Fprint(w, text)
		return
	}

	inHunk := false
	for one := range strings.Lines(text) {
		var s style
		inHunk = inHunk && !strings.HasPrefix(one, "diff --git ")
		switch {
		case strings.HasPrefix(one, "@@"):
			s, inHunk = colours.accent, true
		case !inHunk:
			s = colours.bold
		case one[0] == '+':
			s = colours.good
		case one[0] == '-':
			s = colours.bad
		}
		fmt.Fprintln(w, s.paint(strings.TrimRight(one, "\r\n")))
	}
}

func paletteIf(getenv func(string) string) palette {
	if getenv == nil {
		return palette{}
	}
	return newPalette(getenv)
}

// shownPath quotes a path that could pass for another, or command the terminal.
func shownPath(path string) string {
	if quoted := strconv.Quote(path); quoted[1:len(quoted)-1] != path {
		return quoted
	}
	return path
}

// DiffStat writes a line for each changed file, and the totals. getenv is as for Patch.
func DiffStat(w io.Writer, files []repo.ChangedFile, getenv func(string) string) {
	const longestBar, widestName = 30, 60
	colours := paletteIf(getenv)
	names := make([]string, len(files))
	width, most := 0, longestBar
	for i, f := range files {
		names[i] = shownPath(f.Path)
		if f.From != "" {
			names[i] = shownPath(f.From) + " => " + names[i]
		}
		width, most = max(width, min(widestName, utf8.RuneCountInString(names[i]))), max(most, f.Added+f.Deleted)
	}

	bar := func(sign string, lines int) string { return strings.Repeat(sign, (lines*longestBar+most-1)/most) }
	for i, f := range files {
		count := strconv.Itoa(f.Added + f.Deleted)
		if f.Binary {
			count = "Bin"
		}
		bars := colours.good.paint(bar("+", f.Added)) + colours.bad.paint(bar("-", f.Deleted))
		fmt.Fprintln(w, strings.TrimRight(fmt.Sprintf(" %-*s | %4s %s", width, names[i], count, bars), " "))
	}
	if len(files) > 0 {
		fmt.Fprintln(w, " "+diffTotals(files))
	}
}

func diffTotals(files []repo.ChangedFile) string {
	added, deleted := 0, 0
	for _, f := range files {
		added, deleted = added+f.Added, deleted+f.Deleted
	}
	return fmt.Sprintf("%s changed, +%d -%d", prose.Count(len(files), "file"), added, deleted)
}

// DiffNotices writes what to know before taking the work in.
func DiffNotices(w io.Writer, d repo.Difference) {
	for _, warning := range d.Warnings {
		fmt.Fprintf(w, "berth: %s\n", line(warning))
	}
	if len(d.Cautions) > 0 {
		fmt.Fprintln(w, "berth: read these changes with care, since they can act on this machine:")
	}
	for _, c := range d.Cautions {
		fmt.Fprintf(w, "  %s: %s\n", shownPath(c.Path), c.Reason)
	}
}

// Pulled writes the outcome of a pull. inRepo is whether the current folder is in the repository.
func Pulled(w, notices io.Writer, p repo.Pulled, inRepo bool) {
	switch {
	case p.Applied && len(p.Files) == 0:
		fmt.Fprintln(w, "There is nothing to apply.")
	case p.Applied:
		fmt.Fprintf(w, "Applied to %s, uncommitted (%s).\n", line(p.Repo), diffTotals(p.Files))
	case p.Moved:
		fmt.Fprintf(w, "Pulled to the branch %s (%s).\n", p.Branch, diffTotals(p.Files))
	default:
		fmt.Fprintf(w, "The branch %s is up to date.\n", p.Branch)
	}
	for _, ref := range p.Kept {
		fmt.Fprintf(w, "Also kept: %s\n", line(ref))
	}
	if !p.Applied {
		for _, path := range p.Submodules {
			fmt.Fprintf(w, "The submodule %s has work too; after a merge, run `git submodule update --recursive`.\n",
				shownPath(path))
		}
	}
	DiffNotices(notices, p.Difference)

	switch next := p.Next; {
	case len(next) == 0:
	case next[0] != "git":
		fmt.Fprintf(w, "Git cannot merge it into your working tree as that is now.\nnext: %s\n", fault.Quote(next...))
	case inRepo:
		fmt.Fprintf(w, "next: %s\n", fault.Quote(next...))
	default:
		fmt.Fprintf(w, "next: git -C %s %s\n", Clean(fault.Quote(p.Repo)), fault.Quote(next[1:]...))
	}
}
