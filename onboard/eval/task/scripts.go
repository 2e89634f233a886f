package task

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"berth/fingerprint"
	"berth/onboard/internal/textfile"
	"berth/runtime/link"
)

// Scripts are a task's tests or its solution: a folder with a shell script that is run, and whatever that needs.
type Scripts struct {
	Dir string
	// converted has the Unix form of each script that was saved for Windows, by its path in the folder.
	converted map[string]string
}

// Convert makes a copy of the folder in a sandbox fit for a shell, which would misread a script saved for Windows.
func (s Scripts) Convert(ctx context.Context, guest *link.Client, copyDir string) error {
	// The file keeps its mode, but has to be writable. An image's PATH may lead into the agent's work.
	const replace = `command -p chmod u+w "$1" && command -p cat >"$1"`
	for name, text := range s.converted {
		said := &link.Capture{Limit: 500}
		status, err := guest.Run(ctx, link.Command{
			Argv:  []string{"/bin/sh", "-c", replace, "sh", path.Join(copyDir, name)},
			Stdin: strings.NewReader(text), Stderr: said,
		})
		if err != nil {
			return err
		}
		if status != 0 {
			return fmt.Errorf("%s could not be given Unix line ends: %s", name, strings.TrimSpace(said.String()))
		}
	}
	return nil
}

func (t *Task) readScripts(ctx context.Context, f folder) (err error) {
	if t.Tests, err = t.scripts(ctx, f, testScript, "a grader has no network and is not root"); err != nil {
		return err
	}
	if t.Tests.Dir == "" {
		return errors.New(testScript + " is missing")
	}
	t.Solution, err = t.scripts(ctx, f, solveScript, "the solution has no network and is not root")
	return err
}

// scripts reads the folder of a main script, and notes if that script seems to download what it needs. The result
// is zero if there is no such script.
func (t *Task) scripts(ctx context.Context, f folder, main, lacks string) (Scripts, error) {
	dir := path.Dir(main)
	tree, err := f.scan(ctx, dir)
	if tree == nil {
		return Scripts{}, err
	}
	if found, err := f.hasFile(main); !found {
		return Scripts{}, err
	}
	text, err := textfile.ReadBytes(ctx, f.path(main), maxScript)
	if err != nil {
		return Scripts{}, err
	}

	downloads := regexp.MustCompile(`(?m)^[^#\n]*?\b(apt-get|apt install|apk add|pip3? install|npm install|uvx|curl|wget)\b`)
	if match := downloads.FindSubmatch(text); match != nil {
		t.notef("%s runs %s, but %s", main, match[1], lacks)
	}

	s := Scripts{Dir: f.path(dir)}
	// Beside a main script in Unix form, one with Windows line ends is taken for data that the tests need as it is.
	if savedForWindows(text) {
		if s.converted, err = convertScripts(ctx, s.Dir, tree); err != nil {
			return Scripts{}, err
		}
	}
	t.Digests[dir] = tree.Digest()
	return s, nil
}

// savedForWindows reports whether a script's first line has a byte order mark, is UTF-16, or ends in CRLF.
func savedForWindows(script []byte) bool {
	first, _, _ := bytes.Cut(script, []byte("\n"))
	return bytes.HasPrefix(first, []byte("\ufeff")) || bytes.ContainsRune(first, 0) || bytes.HasSuffix(first, []byte("\r"))
}

// convertScripts returns the Unix form of each .sh file that needs one. It gives the tree their digests, so that a
// checkout with other line ends is no drift.
func convertScripts(ctx context.Context, dir string, tree fingerprint.Tree) (map[string]string, error) {
	converted := map[string]string{}
	room := int64(maxScript)
	for _, name := range tree.Names() {
		entry := tree[name]
		if path.Ext(name) != ".sh" || !entry.Mode.IsRegular() {
			continue
		}
		saved, err := textfile.ReadBytes(ctx, filepath.Join(dir, name), maxScript)
		if err != nil {
			return nil, err
		}
		if !savedForWindows(saved) {
			continue
		}
		text, err := textfile.Decode(path.Join(path.Base(dir), name), saved)
		if err != nil {
			return nil, err
		}
		room -= int64(len(text))
		if room < 0 {
			return nil, fmt.Errorf("the scripts in %s are larger than the limit of %d MiB for those with Windows line ends",
				path.Base(dir), maxScript>>20)
		}

		converted[name] = strings.ReplaceAll(text, "\r\n", "\n")
		entry.Content = fingerprint.Sum([]byte(converted[name]))
		tree[name] = entry
	}
	return converted, nil
}
