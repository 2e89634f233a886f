package results

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"berth/journal"
)

// maxReason is the most bytes of a reason that are stored.
const maxReason = 2000

// An Attempt is one try at a trial. An attempt that pauses records nothing.
type Attempt struct {
	Key
	Number int
	// Where a turn is to leave its tape and its snapshot, as files. Neither exists yet.
	TapePath, SnapshotPath string

	folder *Folder
}

// Begin starts an attempt at a trial or a check that is still owed, and fences out the earlier ones. If the trial has
// a turn, only the grading is left to do. Otherwise the files that earlier attempts left are removed.
func (f *Folder) Begin(key Key) (*Attempt, error) {
	inputs, planned := f.inputsOf(key)
	if !planned {
		return nil, fmt.Errorf("the plan has no %s", key)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	number := f.trials[key].attempt + 1
	if err := f.append(key, begun{key, inputs, number}); err != nil {
		return nil, err
	}
	if f.trials[key].turn == nil {
		if err := removeAttemptFiles(f.trialDir(key)); err != nil {
			return nil, err
		}
	}
	return &Attempt{key, number, f.tapePath(key, number), f.snapshotPath(key, number), f}, nil
}

// Trial returns what is known of the attempt's trial now.
func (a *Attempt) Trial() Trial { return a.folder.Trial(a.Key) }

// FinishTurn records that the agent has finished, with the tape and the snapshot if it left them. From then on the agent
// never runs again for this trial. A turn that decides the verdict by itself goes to FinishWithTurn instead.
func (a *Attempt) FinishTurn(turn Turn) error {
	record, err := a.turned(turn)
	if err != nil {
		return err
	}
	return a.record(record)
}

// SaveOutput stores what the task's tests printed, if anything, without the host's paths.
func (a *Attempt) SaveOutput(output string) error {
	if strings.TrimSpace(output) == "" {
		return nil
	}
	path := filepath.Join(a.folder.trialDir(a.Key), testsLog)
	return journal.WriteFile(path, []byte(a.folder.hidePaths.Replace(output)))
}

// Finish records the trial's grade.
func (a *Attempt) Finish(grade Grade) error { return a.record(a.graded(grade)) }

// FinishWithTurn records a turn that needs no grader, such as one that ran out of time. It is one write, so a kill
// cannot leave that turn to be graded.
func (a *Attempt) FinishWithTurn(turn Turn, grade Grade) error {
	record, err := a.turned(turn)
	if err != nil {
		return err
	}
	return a.record(record, a.graded(grade))
}

func (a *Attempt) turned(turn Turn) (turned, error) {
	snapshot, err := fileDigest(a.SnapshotPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return turned{}, err
	}
	turn.Error = a.storable(turn.Error)
	return turned{a.Number, turn, exists(a.TapePath), snapshot}, nil
}

func (a *Attempt) graded(grade Grade) graded {
	grade.Reason = a.storable(grade.Reason)
	return graded{a.Number, grade}
}

// storable returns a reason without the host's paths, and of a bounded length.
func (a *Attempt) storable(reason string) string {
	if reason = a.folder.hidePaths.Replace(reason); len(reason) > maxReason {
		reason = reason[:maxReason] + "…"
	}
	return strings.ToValidUTF8(reason, "")
}

func (a *Attempt) record(records ...journal.Record) error {
	a.folder.mu.Lock()
	defer a.folder.mu.Unlock()
	return a.folder.append(a.Key, records...)
}

// append adds records to a trial's log, all or none. The caller holds f.mu.
func (f *Folder) append(key Key, records ...journal.Record) error {
	path := filepath.Join(f.trialDir(key), logFile)
	log, earlier, err := trialDecoder.OpenLog(path)
	if err != nil {
		return err
	}
	defer log.Close()

	// The log decides, and not f.trials: a write that reported a failure may still have reached the disk.
	all := slices.Concat(earlier, records)
	inputs, _ := f.inputsOf(key)
	p, _, err := replay(all, key, inputs)
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}

	if len(records) == 1 {
		err = log.Append(records...)
	} else { // A power cut can tear an append between two records.
		err = journal.WriteLog(path, all...)
	}
	if err == nil {
		f.trials[key] = p
	}
	return err
}

// isAttemptFile reports whether a file is a tape or a snapshot, or a draft of one.
func isAttemptFile(name string) bool {
	name = strings.TrimPrefix(name, ".")
	return strings.HasPrefix(name, "turn-") || strings.HasPrefix(name, "work-")
}

func removeAttemptFiles(dir string) error {
	names, err := journal.Names(dir)
	for _, name := range names {
		if isAttemptFile(name) {
			err = errors.Join(err, journal.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}

// pathHider returns what cuts the host's paths out of a text, since people share results.
func pathHider(dir string, private []string) *strings.Replacer {
	home, _ := os.UserHomeDir()
	var paths []string
	for _, path := range append([]string{dir, home}, private...) {
		if absolute, err := filepath.Abs(path); err == nil && path != "" && absolute != "/" {
			paths = append(paths, absolute)
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Compare(len(b), len(a)) })

	var pairs []string
	for _, path := range paths {
		pairs = append(pairs, path, "…")
	}
	return strings.NewReplacer(pairs...)
}
