package hosttool

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/runtime"
)

// A Finder finds programs as the user's shell would.
type Finder struct {
	Getenv func(string) string
	Dir    string // where the user is, since a project can choose its own version; "" is the current folder
}

// Find returns the installation of a program on PATH, with that of its interpreter.
func (f Finder) Find(ctx context.Context, name string) (fingerprint.Tool, error) {
	tool := fingerprint.Tool{Name: name}
	if strings.Contains(name, "/") {
		return tool, errors.New("not a program's name: put its folder on PATH, and give the name alone")
	}

	const maxInterpreters = 4
	program := name
	for range 1 + maxInterpreters {
		path, err := f.locate(ctx, program)
		if err != nil && program != name {
			err = fmt.Errorf("its interpreter %s: %w", program, err)
		}
		if err != nil {
			return tool, err
		}

		if dir := filepath.Dir(path); !filepath.IsAbs(program) && !slices.Contains(tool.Path, dir) {
			tool.Path = append(tool.Path, dir)
		}
		tool.Parts = append(tool.Parts, f.partsOnTheWayTo(path)...)
		if program = interpreterOf(path); program == "" {
			break
		}
	}
	tool.Parts = outermost(tool.Parts)
	return tool, nil
}

// locate returns the program that a name or a path runs, which is not a version manager's shim.
func (f Finder) locate(ctx context.Context, program string) (string, error) {
	if filepath.IsAbs(program) {
		_, err := os.Stat(program)
		return filepath.Clean(program), err
	}
	path := firstOnPath(f.Getenv("PATH"), program)
	if path == "" {
		return "", errors.New("there is no such program on PATH")
	}
	if manager, isShim := f.managerOf(path); isShim {
		return f.ask(ctx, manager, program)
	}
	return path, nil
}

// Differs reports whether the user's shell runs another program by a name than a sandbox would. It starts nothing.
// inside is "" if the sandbox has no such program.
func (f Finder) Differs(name string, tools []fingerprint.Tool) (mine, inside string, differs bool) {
	mine = firstOnPath(f.Getenv("PATH"), name)
	if mine == "" || slices.ContainsFunc(tools, func(t fingerprint.Tool) bool { return Provides(t, name) }) {
		return "", "", false
	}
	for _, dir := range filepath.SplitList(runtime.DefaultPath) {
		if resolved, _ := filepath.EvalSymlinks(firstOnPath(dir, name)); InSystem(resolved) {
			inside = filepath.Join(dir, name)
			break
		}
	}
	_, isShim := f.managerOf(mine)
	return mine, inside, isShim || !sameFile(mine, inside)
}

// Provides reports whether a tool puts a program on the sandbox's PATH.
func Provides(tool fingerprint.Tool, name string) bool { return ProgramOf(tool, name) != "" }

// ProgramOf returns the path of a program that a tool puts on the sandbox's PATH, or "".
func ProgramOf(tool fingerprint.Tool, name string) string {
	for _, dir := range tool.Path {
		path := filepath.Join(dir, name)
		isAdded := withinAny(path, tool.Parts) || InSystem(path) && (name == tool.Name || !onDefaultPath(dir))
		if isAdded && isProgram(path) {
			return path
		}
	}
	return ""
}

// SearchPath returns the PATH of a sandbox that has these tools.
func SearchPath(tools []fingerprint.Tool) string {
	var dirs []string
	for _, tool := range tools {
		for _, dir := range tool.Path {
			if !slices.Contains(dirs, dir) && !onDefaultPath(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return strings.Join(append(dirs, runtime.DefaultPath), ":")
}

func onDefaultPath(dir string) bool {
	return slices.Contains(filepath.SplitList(runtime.DefaultPath), dir)
}

// OnPath returns every program of a name on a PATH, in order. It passes over relative folders, whose programs are a
// project's own.
func OnPath(search, name string) (programs []string) {
	for _, dir := range filepath.SplitList(search) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			programs = append(programs, path)
		}
	}
	return programs
}

// firstOnPath returns "" if there is no such program. It resolves the links in the program's folder, since some
// managers make a new link for each shell.
func firstOnPath(search, name string) string {
	if programs := OnPath(search, name); len(programs) > 0 {
		return inResolvedFolder(programs[0])
	}
	return ""
}

func inResolvedFolder(path string) string {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// interpreterOf returns the interpreter that a script names, or "" if the sandbox needs none beside its own shells.
func interpreterOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()

	const maxLine = 256 // as in Linux
	line, _ := bufio.NewReader(io.LimitReader(file, maxLine)).ReadString('\n')
	return parseInterpreter(line)
}

func parseInterpreter(line string) string {
	command, isScript := strings.CutPrefix(line, "#!")
	if !isScript {
		return ""
	}
	for _, word := range strings.Fields(command) {
		switch name := filepath.Base(word); {
		case name == "env" || strings.HasPrefix(word, "-") || strings.Contains(word, "="):
		case word == "sh" || word == "bash" || word != name && !filepath.IsAbs(word):
			return ""
		default:
			return word
		}
	}
	return ""
}

// outermost returns the paths in order, without those that lie in another.
func outermost(paths []string) (kept []string) {
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !withinAny(path, kept) {
			kept = append(kept, path)
		}
	}
	return kept
}
