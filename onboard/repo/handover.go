package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"berth/journal"
	"berth/onboard/repo/internal/git"
	"berth/runtime"
	"berth/runtime/gitfile"
)

// makeStore makes the part's store, which borrows the user's objects.
func (p *part) makeStore(ctx context.Context, dir string) error {
	p.store = dir
	if err := journal.MakeDir(dir); err != nil {
		return err
	}
	create := []string{"init", "-q", "--bare", "--template=", "--object-format=" + p.objectFormat}
	if err := p.git.In(dir).Run(ctx, git.Command{Args: create}); err != nil {
		return err
	}
	if err := p.lendObjects(dir); err != nil {
		return err
	}

	shallow, err := os.ReadFile(p.common + "/shallow")
	if err == nil {
		err = journal.WriteFile(dir+"/shallow", shallow)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return journal.WriteFile(dir+"/given", []byte(p.refLines()))
}

// lendObjects lets a store borrow the repository's objects.
func (s Source) lendObjects(store string) error {
	return journal.WriteFile(store+"/objects/info/alternates", []byte(s.common+"/objects\n"))
}

// refLines lists the refs that are not symbolic, as git's packed-refs does.
func (p *part) refLines() string {
	var lines strings.Builder
	for _, r := range p.refs {
		if r.target == "" {
			fmt.Fprintln(&lines, r.id, r.name)
		}
	}
	return lines.String()
}

// staging returns a git that has the user's settings and working tree, and writes only into the store.
func (p *part) staging() git.Host {
	return asBerth(p.git).With(
		"GIT_INDEX_FILE="+p.store+"/index", "GIT_OBJECT_DIRECTORY="+p.store+"/objects", "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=core.splitIndex", "GIT_CONFIG_VALUE_0=false",
		"GIT_CONFIG_KEY_1=lfs.storage", "GIT_CONFIG_VALUE_1="+p.store+"/lfs")
}

// commitWork makes the part's base, in the store.
func (p *part) commitWork(ctx context.Context, warn func(string)) error {
	if err := copyIndex(p.gitDir+"/index", p.store+"/index"); err != nil {
		return err
	}
	defer os.Remove(p.store + "/index")

	host := p.staging()
	status, err := git.Output(ctx, host,
		"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
	if err != nil {
		return err
	}
	if status == "" && p.Head != "" {
		p.Base, p.staged = p.Head, p.Head
		return nil
	}
	changed, deleted, err := p.sortOut(status, warn)
	if err != nil {
		return err
	}

	if p.staged, err = git.Output(ctx, host, "write-tree", "--missing-ok"); err != nil {
		return err
	}
	if _, err := git.Feed(ctx, host, deleted, "update-index", "--force-remove", "-z", "--stdin"); err != nil {
		return err
	}
	_, err = git.Feed(ctx, host, changed, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	if err != nil {
		return err
	}
	return p.commitIndex(ctx)
}

// commitIndex commits the store's index on top of HEAD, unless it has the same files.
func (p *part) commitIndex(ctx context.Context) error {
	host := p.staging()
	tree, err := git.Output(ctx, host, "write-tree", "--missing-ok")
	if err != nil {
		return err
	}
	commit, known := []string{"commit-tree", "--no-gpg-sign", "-m", "Uncommitted work", tree}, ""
	if p.Head != "" {
		if committed, err := git.Output(ctx, host, "rev-parse", p.Head+"^{tree}"); err != nil || committed == tree {
			p.Base = p.Head
			return err
		}
		commit, known = append(commit, "-p", p.Head), "^"+p.Head+"\n"
	}
	if p.Base, err = git.Output(ctx, host, commit...); err != nil {
		return err
	}

	// What the user has only staged may be pruned from their repository, so the store gets its own copy.
	_, err = git.Feed(ctx, host, p.Base+"\n"+known, p.packObjects(p.store+"/objects/pack/pack")...)
	return err
}

// packObjects returns the command that packs the revisions on its input.
func (p *part) packObjects(to string) []string {
	args := []string{"pack-objects", "-q", "--revs", "--delta-base-offset"}
	if p.settings.partial() {
		args = append(args, "--missing=allow-any")
	}
	return append(args, to)
}

// sortOut reads git's status, and returns the files that differ from the index, each ended by a NUL.
func (p *part) sortOut(status string, warn func(string)) (changed, deleted string, err error) {
	var toAdd, toRemove strings.Builder
	for entry := range strings.SplitSeq(status, "\x00") {
		if len(entry) < len("XY N") {
			continue
		}
		code, name := entry[:2], entry[3:]
		switch {
		case strings.Contains(code, "U") || code == "AA" || code == "DD":
			return "", "", refuse("resolve the conflict, and `git add` the file",
				"%q has a conflict", filepath.Join(p.Top, name))
		case code[1] == ' ':
		case code[1] == 'D':
			toRemove.WriteString(name + "\x00")
		case slices.ContainsFunc(p.private, func(private string) bool { return runtime.Within("/"+name, "/"+private) }):
			if slices.Contains(p.private, name) {
				warn(fmt.Sprintf("the clone leaves out %q, which holds a key", path.Join(p.Path, name)))
			}
		case strings.HasSuffix(name, "/"):
			warn(fmt.Sprintf("the clone leaves out %q, which is a repository of its own and no submodule",
				path.Join(p.Path, name)))
		default:
			toAdd.WriteString(name + "\x00")
			if code[1] == 'A' {
				p.intents = append(p.intents, name)
			}
		}
	}
	return toAdd.String(), toRemove.String(), nil
}

// copyIndex keeps the index's time, by which git knows which files it must read again.
func copyIndex(from, to string) error {
	source, err := gitfile.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}

	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		_, err = io.Copy(target, source)
		err = errors.Join(err, target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
	}
	if err != nil {
		return &journal.WriteError{Path: to, Err: err}
	}
	return nil
}
