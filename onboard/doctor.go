package onboard

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"berth/onboard/session"
	"berth/registry"
)

// A CheckStatus is the outcome of a check.
type CheckStatus string

// The outcomes of a check. One whose cause has failed already is skipped.
const (
	CheckOK      CheckStatus = "ok"
	CheckWarn    CheckStatus = "warn"
	CheckFail    CheckStatus = "fail"
	CheckSkipped CheckStatus = "skipped"
)

// A Check is what the doctor found of one thing.
type Check struct {
	ID      string         `json:"id"`
	Sandbox string         `json:"sandbox,omitempty"`
	Status  CheckStatus    `json:"status"`
	Detail  string         `json:"detail"`
	Remedy  session.Remedy `json:"remedy,omitzero"`
	Fixed   string         `json:"fixed,omitempty"` // what --fix did
}

// A Diagnosis is every check, and the worst of their statuses.
type Diagnosis struct {
	Status CheckStatus `json:"status"`
	Checks []Check     `json:"checks"`
}

// A Visit is one command line of `berth doctor`.
type Visit struct {
	Name    string // empty for every sandbox
	Fix     bool
	Offline bool // make no request to a model
	Wait    time.Duration
}

// A check looks at one thing, and changes nothing.
type check struct {
	id    string
	needs []string // earlier checks whose failure would be the cause of this one's
	look  func(*patient, context.Context) finding
}

// A finding is a check's outcome, with its safe repair if it has one.
type finding struct {
	status CheckStatus
	detail string
	remedy session.Remedy
	// fix runs under the name's lock, and says what it did.
	fix func(context.Context, *nameLock) (string, error)
}

func fine(detail string) finding { return finding{status: CheckOK, detail: detail} }

// Doctor checks one sandbox or all. Unless it is to fix them it takes no lock and writes nothing.
func (b Berth) Doctor(ctx context.Context, visit Visit) (Diagnosis, error) {
	names, err := b.patients(ctx, visit.Name)
	if err != nil {
		return Diagnosis{}, err
	}
	each := make([][]Check, len(names))
	var group errgroup.Group
	group.SetLimit(8)
	for i, name := range names {
		group.Go(func() (err error) {
			each[i], err = b.treat(ctx, name, visit)
			return err
		})
	}
	if err := first(group.Wait(), context.Cause(ctx)); err != nil {
		return Diagnosis{}, err
	}
	d := Diagnosis{Status: CheckOK, Checks: append([]Check{}, slices.Concat(each...)...)}
	for _, worse := range []CheckStatus{CheckWarn, CheckFail} {
		if slices.ContainsFunc(d.Checks, func(c Check) bool { return c.Status == worse }) {
			d.Status = worse
		}
	}
	return d, nil
}

// patients also finds a name of which only a container is left.
func (b Berth) patients(ctx context.Context, name string) ([]string, error) {
	if name != "" {
		if err := registry.CheckName(name); err != nil || b.Exists(ctx, name) {
			return []string{name}, err
		}
		return nil, errNoSuchSandbox
	}
	names, err := b.Everything()
	if at, placeErr := b.place(Docker); placeErr == nil {
		ctx, cancel := context.WithTimeout(ctx, searchPatience)
		defer cancel()
		_, instances, _ := b.list(ctx, at, "")
		for _, instance := range instances {
			if registry.CheckName(instance.Name) == nil {
				names = append(names, instance.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// treat makes one repair at a time and looks again, since each may uncover the next.
func (b Berth) treat(ctx context.Context, name string, visit Visit) ([]Check, error) {
	checks := sandboxChecks()
	look := func() []finding { return examine(ctx, b.admit(ctx, name, visit), checks) }
	findings, fixed := look(), map[string]string{}
	fixable := func(i int) bool { return findings[i].fix != nil && fixed[checks[i].id] == "" }
	var lock *nameLock
	for i := 0; visit.Fix && i < len(checks); i++ {
		if !fixable(i) {
			continue
		}
		if lock == nil {
			var err error
			if lock, err = b.lock(ctx, name, visit.Wait); err != nil {
				return nil, Explain(err, name, "doctor", name, "--fix")
			}
			defer lock.release()
			lock.sign("`berth doctor --fix`")
		} else {
			did, err := findings[i].fix(ctx, lock)
			if err != nil {
				failure := Explain(err, name, "doctor", name, "--fix")
				findings[i].detail += "; and mending it failed: " + failure.Message
				findings[i].status, findings[i].remedy = CheckFail, failure.Remedy
				break
			}
			fixed[checks[i].id] = did
		}
		findings, i = look(), -1 // what was seen without the lock may be over, too
	}
	results := make([]Check, len(checks))
	for i, f := range findings {
		results[i] = Check{ID: checks[i].id, Sandbox: name, Status: f.status, Detail: f.detail, Remedy: f.remedy, Fixed: fixed[checks[i].id]}
	}
	return results, nil
}

// checkPatience is the deadline of each check.
const checkPatience = 30 * time.Second

// examine runs checks together, each as soon as those that it needs have passed.
func examine(ctx context.Context, p *patient, checks []check) []finding {
	findings, outcomes := make([]finding, len(checks)), map[string]func() finding{}
	for _, c := range checks {
		outcomes[c.id] = sync.OnceValue(func() finding {
			for _, need := range c.needs {
				switch cause := outcomes[need](); cause.status {
				case CheckFail:
					return finding{status: CheckSkipped, detail: fmt.Sprintf("the check %q has failed", need)}
				case CheckSkipped:
					return cause
				case CheckOK, CheckWarn:
				}
			}
			ctx, cancel := context.WithTimeout(ctx, checkPatience)
			defer cancel()
			return c.look(p, ctx)
		})
	}
	var all sync.WaitGroup
	for i, c := range checks {
		all.Go(func() { findings[i] = outcomes[c.id]() })
	}
	all.Wait()
	return findings
}
