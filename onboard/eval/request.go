package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"berth/onboard/eval/results"
	"berth/onboard/eval/task"
	"berth/onboard/eval/trial"
	"berth/onboard/fault"
	"berth/onboard/remedy"
)

// The bounds of Request.Parallel.
const (
	DefaultParallel = 4
	MaxParallel     = 256
)

// A Request is one command line of `berth eval`.
type Request struct {
	Tasks    string
	Arms     []string
	Out      string
	Trials   int
	Parallel int
	Judge    string
	// TrustImages lets a cluster run the images that tasks name.
	TrustImages bool
}

func (q Request) commandLine() fault.CommandLine {
	words := []string{"eval", q.Tasks}
	for _, arm := range q.Arms {
		words = append(words, "--arm", arm)
	}
	return fault.NewCommandLine(words...).
		WithValue("out", q.Out).
		WithIf(q.Trials != 1, "--trials", strconv.Itoa(q.Trials)).
		WithIf(q.Parallel != DefaultParallel, "--parallel", strconv.Itoa(q.Parallel)).
		WithValue("judge", q.Judge).
		WithIf(q.TrustImages, "--trust-images")
}

func (q Request) check() error {
	switch {
	case len(q.Arms) == 0:
		return fault.UsageError{Err: errors.New("give at least one --arm: a config file, oracle or nop")}
	case q.Out == "":
		return fault.UsageError{Err: errors.New("give --out, the folder for the results")}
	case q.Trials < 1:
		return fault.BadValue("trials", strconv.Itoa(q.Trials), errors.New("it must be 1 or more"))
	case q.Parallel < 1 || q.Parallel > MaxParallel:
		return fault.BadValue("parallel", strconv.Itoa(q.Parallel), fmt.Errorf("it must be from 1 to %d", MaxParallel))
	}
	return nil
}

// inputs are what a request names, read.
type inputs struct {
	plan  results.Plan
	tasks map[string]task.Task
	arms  map[string]trial.Arm
	// surroundings is the oracle that checks each task's solution. Every grader has its programs and limits, so that
	// no grader can tell the arms apart by them.
	surroundings trial.Arm
}

func (r *runner) readInputs(ctx context.Context) (inputs, error) {
	in := inputs{plan: results.Plan{Trials: r.asked.Trials}, tasks: map[string]task.Task{}, arms: map[string]trial.Arm{}}
	if err := r.asked.check(); err != nil {
		return in, err
	}

	tasks, err := task.Find(ctx, r.asked.Tasks)
	if err != nil {
		return in, err
	}
	for _, t := range tasks {
		if err := checkOutside(r.asked.Out, t); err != nil {
			return in, err
		}
		in.tasks[t.Name] = t
		in.plan.Tasks = append(in.plan.Tasks, results.Item{Name: t.Name, Parts: t.Digests})
	}

	for _, text := range r.asked.Arms {
		arm, err := trial.LoadArm(ctx, r.trials, text)
		if err != nil {
			return in, r.asked.armFailure(text, err)
		}
		if err := r.asked.checkTrust(arm, tasks); err != nil {
			return in, err
		}
		in.arms[arm.Name] = arm
		in.plan.Arms = append(in.plan.Arms, results.Item{Name: arm.Name, Parts: arm.Digests})
	}
	if in.surroundings, err = trial.LoadArm(ctx, r.trials, trial.Oracle); err != nil {
		return in, err
	}
	if in.plan.Offers, err = r.offerSurroundings(ctx, in); err != nil {
		return in, err
	}

	in.plan.Judge, err = r.identifyJudge()
	return in, err
}

// checkTrust asks for the user's word before a cluster runs a task's image. The image's own shell prepares each pod,
// and until Berth's program runs there, only the cluster's network policy keeps that shell from the network.
func (q Request) checkTrust(arm trial.Arm, tasks []task.Task) error {
	at := slices.IndexFunc(tasks, func(t task.Task) bool { return t.Environment.Image != "" })
	if at < 0 || !arm.OnCluster() || q.TrustImages {
		return nil
	}
	return fault.UsageError{Err: fmt.Errorf("the task %s names the image %s, and on a cluster an image's own shell runs "+
		"before the sandbox is isolated: add --trust-images if you trust the tasks' images, or run the arm %s on Docker",
		tasks[at].Name, tasks[at].Environment.Image, arm.Name)}
}

// armFailure replaces the remedy of an arm that cannot be used, which would be about the flags of `berth onboard`.
func (q Request) armFailure(text string, err error) *fault.Failure {
	f := *remedy.ExplainStandalone(err, q.commandLine())
	if f.Exit > fault.ExitSignal {
		return &f
	}
	first := "correct " + text + ", which takes each flag of `berth onboard` as a key"
	if _, err := os.Stat(text); err != nil {
		f.Message = fmt.Sprintf("--arm %.100q is not oracle, nop or a config file: %v", text, errors.Unwrap(err))
		first = "correct --arm"
	}
	f.Remedy = fault.Remedy{First: first, Command: q.commandLine().Words()}
	return &f
}

// checkOutside refuses a results folder in a part of a task, since sandboxes would be given other trials' results.
func checkOutside(out string, t task.Task) error {
	dir, err := filepath.Abs(out)
	if err != nil {
		return fault.BadValue("out", out, err)
	}
	for _, part := range []string{t.Workspace, t.Tests.Dir, t.Solution.Dir, t.Environment.Build.Context} {
		if part != "" && isWithin(dir, part) {
			return fault.UsageError{Err: fmt.Errorf("--out %s is among the files of the task %s", out, t.Name)}
		}
	}
	return nil
}

// isWithin compares folders and not their names, since either path may have links. dir need not exist.
func isWithin(dir, outer string) bool {
	want, err := os.Stat(outer)
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, want) {
			return true
		}
	}
	return false
}

// identifyJudge returns what tells one judge's model from another. The sandbox that lends it may be made anew.
func (r *runner) identifyJudge() (string, error) {
	name := r.asked.Judge
	if name == "" {
		return "", nil
	}
	judge, err := r.user.LoadPublished(name)
	if err != nil {
		return "", remedy.Explain(err, name, r.asked.commandLine().Args()...)
	}
	route := judge.Row.Settings.Route
	return route.Provider + " " + route.Model, nil
}

// offerSurroundings lists those of each arm that has a config file, or else those of a sandbox with no settings.
func (r *runner) offerSurroundings(ctx context.Context, in inputs) (offers []results.Item, err error) {
	var givers []trial.Arm
	for _, item := range in.plan.Arms {
		if arm := in.arms[item.Name]; !arm.IsBuiltin() {
			givers = append(givers, arm)
		}
	}
	if len(givers) == 0 {
		givers = append(givers, in.surroundings)
	}

	for _, arm := range givers {
		parts, err := arm.Surroundings(ctx, r.trials)
		if err != nil {
			return nil, err
		}
		offers = append(offers, results.Item{Name: arm.Name, Parts: parts})
	}
	return offers, nil
}

// settleSurroundings gives the graders and the built-in arms the surroundings of an arm, if it has a config file.
func (in *inputs) settleSurroundings(keeper string) {
	giver, asked := in.arms[keeper]
	if !asked || giver.IsBuiltin() {
		return
	}
	in.surroundings = in.surroundings.In(giver)
	for name, arm := range in.arms {
		in.arms[name] = arm.In(giver)
	}
}
