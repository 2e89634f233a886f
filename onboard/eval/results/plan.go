package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/onboard/fault"
	"berth/onboard/prose"
)

// MaxTrials is the most trials in one folder: tasks times arms times trials.
const MaxTrials = 100_000

// An Item is a task or an arm.
type Item struct {
	Name string `json:"name"`
	// Parts has all that decides the item's results, under names that drift is reported by, such as "tests" or
	// "model". Only a digest of each value is stored.
	Parts map[string]string `json:"parts,omitempty"`
}

// A Plan is what an eval is to run.
type Plan struct {
	Tasks  []Item `json:"tasks"`
	Arms   []Item `json:"arms"`
	Trials int    `json:"trials"`          // of each arm on each task
	Judge  string `json:"judge,omitempty"` // whatever identifies its model; only a digest is stored
	// Surroundings are the programs and limits of every grader, under the name of the arm that first gave them.
	Surroundings Item `json:"surroundings,omitzero"`
	// Offers are the surroundings that a run can give its graders. A new folder takes the first.
	Offers []Item `json:"-"`
}

// keys yields the plan's trials in the order to run them. Every arm gets its first trial of every task before any
// gets a second, so that an eval that stops early is still a fair comparison.
func (p Plan) keys() iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for trial := 1; trial <= p.Trials; trial++ {
			for _, task := range p.Tasks {
				for _, arm := range p.Arms {
					if !yield(Key{task.Name, arm.Name, trial}) {
						return
					}
				}
			}
		}
	}
}

func (p Plan) check() error {
	if len(p.Tasks) == 0 || len(p.Arms) == 0 || p.Trials < 1 {
		return errors.New("an eval needs a task, an arm and at least one trial")
	}
	if p.Trials > MaxTrials/len(p.Tasks)/len(p.Arms) {
		return fmt.Errorf("one results folder holds at most %d trials, and %d tasks x %d arms x %d is more",
			MaxTrials, len(p.Tasks), len(p.Arms), p.Trials)
	}
	return errors.Join(checkNames("task", p.Tasks), checkNames("arm", p.Arms))
}

// checkNames makes sure that each item can have a folder of its own, on a disk that ignores case too.
func checkNames(kind string, items []Item) error {
	seen := map[string]string{}
	for _, item := range items {
		name := item.Name
		if name == "" || isHidden(name) || strings.ContainsAny(name, "/\x00") || strings.ToValidUTF8(name, "") != name {
			return fmt.Errorf("%q cannot name a %s: it must be a file name in UTF-8 that does not begin with a dot",
				name, kind)
		}
		if other, taken := seen[strings.ToLower(name)]; taken {
			return fmt.Errorf("two %ss have the same name: %q and %q", kind, other, name)
		}
		seen[strings.ToLower(name)] = name
	}
	return nil
}

// digested returns the plan as it is stored. A value may be a host path or a private URL, and a digest shows neither.
func (p Plan) digested() Plan {
	digestItems := func(items []Item) (digested []Item) {
		for _, item := range items {
			parts := map[string]string{}
			for name, value := range item.Parts {
				if value != "" { // A part that a later Berth adds is then no drift while it is unset.
					parts[name] = fingerprint.Sum([]byte(value))
				}
			}
			digested = append(digested, Item{item.Name, parts})
		}
		return digested
	}

	p.Tasks, p.Arms, p.Offers = digestItems(p.Tasks), digestItems(p.Arms), digestItems(p.Offers)
	if p.Judge != "" {
		p.Judge = fingerprint.Sum([]byte(p.Judge))
	}
	return p
}

func digestOf[T Plan | Item](value T) string {
	text, _ := json.Marshal(value) // Strings and numbers always encode.
	return fingerprint.Sum(text)
}

// extend returns the plan with the tasks, arms and trials that are new in asked, or a *fault.EvalDriftError.
// An arm that asked leaves out stays. A task may not be left out, since the rates would still include it.
func (p Plan) extend(asked Plan) (Plan, error) {
	tasks, changedTasks := merge("task", p.Tasks, asked.Tasks)
	arms, changedArms := merge("arm", p.Arms, asked.Arms)
	changes := slices.Concat(changedTasks, changedArms)

	askedTasks := byName(asked.Tasks)
	for _, task := range p.Tasks {
		if _, present := askedTasks[task.Name]; !present {
			changes = append(changes, fmt.Sprintf("task %q is missing", task.Name))
		}
	}
	if p.Judge != asked.Judge {
		changes = append(changes, "--judge has changed")
	}
	if p.Surroundings.Name == "" && len(asked.Offers) > 0 {
		p.Surroundings = asked.Offers[0]
	}
	if len(changedArms) == 0 && len(asked.Offers) > 0 && p.keeperAmong(asked.Offers) == "" {
		changes = append(changes, fmt.Sprintf("the graders run as the arm %q does, and no arm given has the same (%s)",
			p.Surroundings.Name, prose.ShortList(changedParts(p.Surroundings.Parts, asked.Offers[0].Parts), fault.MaxListed)))
	}
	if len(changes) > 0 {
		return Plan{}, &fault.EvalDriftError{Changes: changes}
	}

	slices.SortFunc(tasks, func(a, b Item) int { return strings.Compare(a.Name, b.Name) })
	p.Tasks, p.Arms, p.Trials = tasks, arms, max(p.Trials, asked.Trials)
	return p, nil
}

// keeperAmong names the offer that has the plan's surroundings, if one has. Of several, the plan's earliest arm wins,
// so the order of the flags changes nothing.
func (p Plan) keeperAmong(offers []Item) string {
	offered := byName(offers)
	for _, arm := range slices.Concat(p.Arms, offers) {
		if offer, present := offered[arm.Name]; present && maps.Equal(offer.Parts, p.Surroundings.Parts) {
			return offer.Name
		}
	}
	return ""
}

// merge returns the stored items followed by the new ones, and describes each stored item that has changed.
func merge(kind string, stored, asked []Item) (all []Item, changes []string) {
	all, known := slices.Clone(stored), byName(stored)
	for _, item := range asked {
		if earlier, present := known[item.Name]; !present {
			all = append(all, item)
		} else if parts := changedParts(earlier.Parts, item.Parts); len(parts) > 0 {
			changes = append(changes, fmt.Sprintf("%s %q has changed (%s)", kind, item.Name, prose.ShortList(parts, fault.MaxListed)))
		}
	}
	return all, changes
}

func changedParts(before, after map[string]string) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return before[name] == after[name] })
}

func byName(items []Item) map[string]Item {
	named := make(map[string]Item, len(items))
	for _, item := range items {
		named[item.Name] = item
	}
	return named
}
