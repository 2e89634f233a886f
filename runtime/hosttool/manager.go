package hosttool

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"berth/runtime"
	"berth/runtime/link"
)

// A manager is a version manager that puts shims on PATH. Each answers `MANAGER which PROGRAM`.
type manager struct {
	program string
	root    string // has its installations
}

// managerOf returns the manager whose shim a program is.
func (f Finder) managerOf(path string) (m manager, isShim bool) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	root := filepath.Dir(dir)
	if rustup := filepath.Join(dir, "rustup"); name != "rustup" && sameFile(path, rustup) {
		return manager{rustup, cmp.Or(f.Getenv("RUSTUP_HOME"), filepath.Join(f.Getenv("HOME"), ".rustup"))}, true
	}

	resolved, _ := filepath.EvalSymlinks(path)
	switch target := filepath.Base(resolved); {
	case target == "volta-shim":
		return manager{filepath.Join(filepath.Dir(resolved), "volta"), root}, true
	case filepath.Base(dir) != "shims":
		return manager{}, false
	case target == "mise":
		return manager{resolved, root}, true
	}

	// The shims of pyenv, its relatives and asdf are scripts, in a folder that is named after the manager.
	named := strings.TrimPrefix(filepath.Base(root), ".")
	for _, known := range []string{"pyenv", "rbenv", "nodenv", "goenv", "asdf", "mise"} {
		if f.Getenv(strings.ToUpper(known)+"_ROOT") == root || f.Getenv(strings.ToUpper(known)+"_DATA_DIR") == root {
			named = known
		}
	}
	program := firstOnPath(root+"/bin:"+f.Getenv("PATH"), named)
	return manager{cmp.Or(program, filepath.Join(root, "bin", named)), root}, true
}

// ask returns the program that a shim would run.
func (f Finder) ask(ctx context.Context, m manager, name string) (string, error) {
	path, err := f.which(ctx, m, name, f.Dir)
	root, _ := filepath.EvalSymlinks(m.root)
	if err != nil || InSystem(path) || root != "" && runtime.Within(path, root) {
		return path, err
	}

	// A project may choose among the installed versions. It may not have some other folder shown.
	if usual, _ := f.which(ctx, m, name, "/"); usual != path {
		return "", fmt.Errorf("this project points %s at %q, which it did not install: "+
			"put that program's folder first on PATH if you mean it", filepath.Base(m.program), path)
	}
	return path, nil
}

const managerTimeout = 20 * time.Second

func (f Finder) which(ctx context.Context, m manager, name, dir string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, managerTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, m.program, "which", name)
	answer, complaint := &link.Capture{Limit: 16 << 10}, &link.Capture{Limit: 1 << 10}
	cmd.Dir, cmd.Env = dir, ManagerVariables(f.Getenv)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = answer, complaint, time.Second
	err := cmd.Run()

	lines := strings.Split(strings.TrimSpace(answer.String()), "\n")
	if path := lines[len(lines)-1]; err == nil && filepath.IsAbs(path) && isProgram(path) {
		return inResolvedFolder(path), nil
	}
	reason := "its answer is no program"
	if err != nil {
		reason = cmp.Or(strings.TrimSpace(complaint.String()), err.Error())
	}
	return "", fmt.Errorf("it is a shim, and `%s which %s` failed: %q", filepath.Base(m.program), name, reason)
}

// ManagerVariables are those that choose a version. A manager gets no others, and is told not to download.
func ManagerVariables(getenv func(string) string) []string {
	env := []string{"RUSTUP_AUTO_INSTALL=0", "MISE_AUTO_INSTALL=0"}
	names := strings.Fields(`PATH HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME CARGO_HOME RUSTUP_HOME
		RUSTUP_TOOLCHAIN VOLTA_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR MISE_CONFIG_DIR MISE_ENV`)
	for _, manager := range []string{"PYENV", "RBENV", "NODENV", "GOENV"} {
		names = append(names, manager+"_ROOT", manager+"_VERSION")
	}
	for _, language := range []string{"NODE", "NODEJS", "PYTHON", "RUBY", "GO", "GOLANG", "JAVA", "RUST"} {
		names = append(names, "MISE_"+language+"_VERSION", "ASDF_"+language+"_VERSION")
	}
	for _, name := range names {
		if value := getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}
