package home

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"berth/journal"
)

// A nameFolder is a folder of the home that has a subfolder for each name.
type nameFolder struct {
	folder string
	// entries are patterns for all that Berth puts in a subfolder. The state folder
	// may be one that a user keeps other things in, so anything else there is the user's.
	entries []string
}

// recordFolders are all of them but "files", whose entries need a mark as well.
func recordFolders() []nameFolder {
	return []nameFolder{
		{
			"run", []string{
				string(Sandbox), string(Gateway), string(Watcher), string(Server),
				"mounts", "stopped.json", proofPrefix + "*",
			},
		},
		logsFolder(),
		{"cache", []string{"context-*.json"}},
		{"chat", []string{"grants.jsonl", "grants.lock", "inbox-*.jsonl", "outbox-*"}},
		{"policy", []string{"grants.jsonl", "grants.jsonl.lock", "denials.jsonl", "denials.jsonl.lock"}},
		{"usage", []string{"ledger.jsonl", "ledger.jsonl.lock", "ledger.jsonl.open.lock", sharedLedger}},
		{"repos", []string{"clone.json", "pulls.json", "stores"}},
		{"snapshots", []string{"tags", "packs", "cache", "restore.json", "history.json", "writing"}},
	}
}

const proofPrefix = "made-by-berth-"

// Proof is an empty file which says that the sandbox with an id was this folder's.
func (h Home) Proof(name, id string) string { return filepath.Join(h.Run(name), proofPrefix+id) }

func logsFolder() nameFolder { return nameFolder{"logs", []string{"gateway.log", "gateway.log.1"}} }

func filesFolder() nameFolder { return nameFolder{"files", []string{"workspace", "home"}} }

// find returns the paths in a name's subfolder that are named as Berth names its own.
func (h Home) find(f nameFolder, name string) (paths []string, err error) {
	dir := filepath.Join(h.dir, f.folder, name)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, nil //nolint:nilerr // whatever is there, it is no folder of Berth's
	}
	entries, err := journal.Names(dir)
	for _, entry := range entries {
		if slices.ContainsFunc(f.entries, func(pattern string) bool {
			matches, _ := filepath.Match(pattern, journal.FinalName(entry))
			return matches
		}) {
			paths = append(paths, filepath.Join(dir, entry))
		}
	}
	return paths, err
}

// RecordPaths returns what there is in the places where Berth keeps a name's processes, logs and other records.
func (h Home) RecordPaths(name string) (paths []string) {
	for _, folder := range recordFolders() {
		found, _ := h.find(folder, name) // the folder's own reader reports that it is unreadable
		paths = append(paths, found...)
	}
	return paths
}

// FilePaths returns what there is in the places of a name's workspace and home folder.
func (h Home) FilePaths(name string) []string {
	paths, _ := h.find(filesFolder(), name) // as in RecordPaths
	return paths
}

func (h Home) filesMark(name string) string { return filepath.Join(h.Files(name), ".made-by-berth") }

// MarkFiles records that a name's workspace and home folder are Berth's to delete.
// The mark is made before they are, and lies outside the sandbox's reach.
func (h Home) MarkFiles(name string) error {
	if h.FilesMarked(name) {
		return nil
	}
	return journal.Touch(h.filesMark(name))
}

// FilesMarked reports whether a name has the mark of MarkFiles.
func (h Home) FilesMarked(name string) bool { return exists(h.filesMark(name)) }

// HasUsed reports whether Berth has ever worked on a name here. It takes the name's
// lock before it writes anything, and never deletes a lock's file.
func (h Home) HasUsed(name string) bool { return exists(h.NameLock(name)) || h.FilesMarked(name) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Traces returns the names of which Berth has left a record, files or a secret here.
func (h Home) Traces() ([]string, error) { return h.traces(func(string) bool { return true }) }

// HasTraces reports whether Traces has a name, and looks into no other name's folders.
func (h Home) HasTraces(name string) (bool, error) {
	names, err := h.traces(func(other string) bool { return other == name })
	return len(names) > 0, err
}

func (h Home) traces(wanted func(name string) bool) ([]string, error) {
	var names []string
	for _, folder := range append(recordFolders(), filesFolder()) {
		entries, err := journal.Names(filepath.Join(h.dir, folder.folder))
		if err != nil {
			return nil, err
		}
		names = append(names, entries...)
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return !wanted(name) || !h.FilesMarked(name) && (!h.HasUsed(name) || len(h.RecordPaths(name)) == 0)
	})

	files, err := journal.Names(h.secrets())
	for _, file := range files {
		if name, isSecret := SecretID(file).Name(); isSecret && wanted(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Name returns the name that a secret belongs to. It reports false for a file that is
// not named as NewSecretID names one, which is the user's.
func (id SecretID) Name() (name string, isSecret bool) {
	name, random, _ := strings.Cut(journal.FinalName(string(id)), ".")
	return name, name != "" && IsID(random)
}

// EraseFiles deletes a name's workspace and home folder, and then their mark. The
// caller has made sure that they are Berth's.
func (h Home) EraseFiles(name string) error {
	if err := h.erase(filesFolder(), name); err != nil {
		return err
	}
	if err := journal.Remove(h.filesMark(name)); err != nil {
		return err
	}
	removeIfEmpty(h.Files(name))
	return nil
}

// EraseLogs deletes a name's gateway logs.
func (h Home) EraseLogs(name string) error { return h.erase(logsFolder(), name) }

// Erase deletes a name's records and secrets, and its files if they are marked.
func (h Home) Erase(name string) error {
	if h.FilesMarked(name) {
		if err := h.EraseFiles(name); err != nil {
			return err
		}
	}
	removeIfEmpty(h.Files(name)) // a kill may have come just after the mark went
	for _, folder := range recordFolders() {
		if err := h.erase(folder, name); err != nil {
			return err
		}
	}
	for _, file := range []string{h.DigestsFile(name), h.CAFile(name)} {
		if err := journal.Remove(file); err != nil {
			return err
		}
	}
	return h.PruneSecrets(name, nil)
}

func (h Home) erase(f nameFolder, name string) error {
	dir := filepath.Join(h.dir, f.folder, name)
	if _, err := os.ReadDir(dir); os.IsPermission(err) {
		_ = os.Chmod(dir, 0o700) // if this fails, find says that it is unreadable
	}
	paths, err := h.find(f, name)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := journal.Remove(path); err != nil {
			return err
		}
	}
	removeIfEmpty(dir)
	return nil
}

func removeIfEmpty(dir string) { _ = syscall.Rmdir(dir) }

// IDs lists the entries of a folder that are named by an id of NewID. Any others are the user's.
func IDs(dir string) ([]string, error) {
	entries, err := journal.Names(dir)
	return slices.DeleteFunc(entries, func(entry string) bool { return !IsID(entry) }), err
}
