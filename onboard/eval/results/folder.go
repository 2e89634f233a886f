// Package results keeps an eval's results folder: the frozen plan, and how far each trial has come.
//
// Each trial has a folder and a log of its own, so that recording one costs the same however many there are, and
// damage to one costs only that one.
package results

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"berth/fingerprint"
	"berth/journal"
	"berth/onboard/fault"
)

const (
	lockFile  = ".lock"
	planFile  = "plan.json"
	trialsDir = "trials"
	logFile   = "trial.jsonl"
	testsLog  = "tests.log"
)

// A Folder is an open results folder, whose lock it holds. Goroutines may share it.
type Folder struct {
	dir         string
	lock        *journal.Lock
	plan, asked Plan
	tasks, arms map[string]string // the digest of each
	hidePaths   *strings.Replacer

	mu     sync.Mutex // guards trials, and is held while one is written
	trials map[Key]progress
}

// Open makes or resumes the results folder at dir. It validates all that is stored, and adds the plan's new tasks, arms
// and trials. If it refuses, it has changed nothing. The host paths in private are cut out of the reasons that it stores,
// as are dir and the user's home folder.
func Open(dir string, asked Plan, private ...string) (*Folder, error) {
	if err := asked.check(); err != nil {
		return nil, &fault.EvalPlanError{Err: err}
	}
	if err := checkOwnership(dir); err != nil {
		return nil, err
	}

	lock, err := journal.TryLock(filepath.Join(dir, lockFile))
	if err != nil {
		return nil, err
	}
	if lock == nil {
		return nil, fault.ErrResultsBusy
	}

	f := &Folder{dir: dir, lock: lock, asked: asked.digested(), hidePaths: pathHider(dir, private)}
	if err := f.resume(); err != nil {
		lock.Unlock()
		return nil, err
	}
	return f, nil
}

// checkOwnership refuses a folder with the user's own files, which the page and the summary could replace.
func checkOwnership(dir string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return &fault.NotResultsError{Dir: dir}
	}
	names, err := visibleNames(dir)
	if err != nil {
		return err
	}
	if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool {
		return journal.FinalName(name) == planFile || name == trialsDir
	}) {
		return &fault.NotResultsError{Dir: dir}
	}
	return nil
}

func (f *Folder) resume() error {
	stored, err := f.readPlan()
	if errors.Is(err, fs.ErrNotExist) {
		stored = Plan{Judge: f.asked.Judge}
	} else if err != nil {
		return &fault.ResultsDamagedError{Err: err}
	}

	extended, err := stored.extend(f.asked)
	if err != nil {
		return err
	}
	if err := extended.check(); err != nil {
		return &fault.EvalPlanError{Err: err}
	}

	f.adopt(stored)
	if err := f.loadTrials(); err != nil {
		return err
	}

	f.adopt(extended)
	if digest := digestOf(extended); digest != digestOf(stored) {
		return journal.WriteDocument(filepath.Join(f.dir, planFile), frozenPlan{digest, extended})
	}
	return nil
}

// readPlan returns fs.ErrNotExist only for a folder in which no eval has begun.
func (f *Folder) readPlan() (Plan, error) {
	path := filepath.Join(f.dir, planFile)
	record, err := planDecoder.ReadDocument(path)
	if errors.Is(err, fs.ErrNotExist) && exists(filepath.Join(f.dir, trialsDir)) {
		return Plan{}, &journal.DamagedError{Path: path, Err: errors.New("it is missing, and there are trials")}
	}
	if err != nil {
		return Plan{}, err
	}

	frozen, _ := record.(frozenPlan)
	if frozen.Digest != digestOf(frozen.Plan) {
		return Plan{}, &journal.DamagedError{Path: path, Err: errors.New("the digest does not match")}
	}
	if err := frozen.Plan.check(); err != nil {
		return Plan{}, &journal.DamagedError{Path: path, Err: err}
	}
	return frozen.Plan, nil
}

func (f *Folder) adopt(plan Plan) {
	digests := func(items []Item) map[string]string {
		named := make(map[string]string, len(items))
		for _, item := range items {
			named[item.Name] = digestOf(item)
		}
		return named
	}
	f.plan, f.tasks, f.arms = plan, digests(plan.Tasks), digests(plan.Arms)
}

// inputsOf returns the digest of what a trial runs on, and whether the plan has that trial.
func (f *Folder) inputsOf(key Key) (digest string, planned bool) {
	task, arm := f.tasks[key.Task], f.arms[key.Arm]
	if key == CheckOf(key.Task) {
		arm, planned = "", task != ""
	} else {
		planned = task != "" && arm != "" && key.Trial >= 1 && key.Trial <= f.plan.Trials
	}
	return fingerprint.Sum([]byte(task + " " + arm + " " + f.plan.Judge)), planned
}

// Close releases the folder.
func (f *Folder) Close() { f.lock.Unlock() }

// Dir returns the folder's path, as Open was given it.
func (f *Folder) Dir() string { return f.dir }

// Plan returns all that was ever asked of the folder, with digests for values.
func (f *Folder) Plan() Plan { return f.plan }

// Keeper names the offer, of those that Open was given, that has the surroundings frozen in the plan.
func (f *Folder) Keeper() string { return f.plan.keeperAmong(f.asked.Offers) }

// UsageDir returns the folder for the ledger that holds an arm to its budget, through all trials and attempts.
func (f *Folder) UsageDir(arm string) string { return filepath.Join(f.dir, "usage", arm) }

// Pending returns the trials that Open was asked for and that have no grade, in the order to run them.
func (f *Folder) Pending() (keys []Key) {
	for key := range f.asked.keys() {
		if f.Trial(key).Grade == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// OwesCheck reports whether it is still unknown if a task's own solution passes.
func (f *Folder) OwesCheck(task string) bool {
	check := f.Trial(CheckOf(task))
	return check.Grade == nil || isVoidCheck(check.Key, check.Grade)
}

// Finished returns every trial that has a grade, by task, arm and number. It includes those of earlier runs' arms.
func (f *Folder) Finished() (trials []Trial) {
	for _, task := range f.plan.Tasks {
		for _, arm := range f.plan.Arms {
			for n := 1; n <= f.plan.Trials; n++ {
				if trial := f.Trial(Key{task.Name, arm.Name, n}); trial.Grade != nil {
					trials = append(trials, trial)
				}
			}
		}
	}
	return trials
}

// Trial returns what is known of one trial.
func (f *Folder) Trial(key Key) Trial {
	f.mu.Lock()
	p := f.trials[key]
	f.mu.Unlock()

	trial := Trial{Key: key, Grade: p.grade}
	if p.turn == nil {
		return trial
	}
	trial.Turn = &p.turn.Turn
	if p.turn.Tape {
		trial.Tape = f.tapePath(key, p.turn.Attempt)
	}
	if p.turn.Snapshot != "" {
		trial.Snapshot = f.snapshotPath(key, p.turn.Attempt)
	}
	return trial
}

func (f *Folder) trialDir(key Key) string {
	return filepath.Join(f.dir, trialsDir, key.Task, key.Arm, strconv.Itoa(key.Trial))
}

// An attempt's files have its number, so one that is fenced out cannot write over those of a later one.
func (f *Folder) tapePath(key Key, attempt int) string {
	return filepath.Join(f.trialDir(key), "turn-"+strconv.Itoa(attempt)+".tape")
}

func (f *Folder) snapshotPath(key Key, attempt int) string {
	return filepath.Join(f.trialDir(key), "work-"+strconv.Itoa(attempt)+".snapshot")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
