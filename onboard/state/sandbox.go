package state

import (
	"slices"

	"berth/journal"
	"berth/onboard/agent"
	"berth/onboard/fault"
	"berth/onboard/health"
	"berth/onboard/internal/session"
	"berth/registry"
)

// Sandbox is what the state folder says of one name.
type Sandbox struct {
	Row     registry.Row
	Session *session.Session // nil if the name has no journal
}

// Load reads a name's state. On an error it still returns what could be read.
func (store Store) Load(name string) (Sandbox, error) {
	ids, err := store.Journals().IDs(name)
	if err != nil {
		return Sandbox{Row: registry.Row{Name: name}}, err
	}
	return store.loadWith(name, ids)
}

// loadWith reads the journal before the row, which is the order that they are
// written in: a reader that holds no lock then never misses a row that is there.
func (store Store) loadWith(name string, ids []session.ID) (s Sandbox, err error) {
	if len(ids) > 0 {
		s.Session, err = store.Journals().Load(ids[len(ids)-1])
	}
	var rowErr error
	s.Row, rowErr = store.Rows().Load(name)
	switch {
	case s.Destroying():
		return s, nil
	case rowErr != nil:
		return s, rowErr
	case err != nil || s.Row.Exists():
		return s, err
	}
	// A journal that was only just begun does not hold the row yet.
	for _, id := range slices.Backward(ids) {
		if earlier, err := store.Journals().Load(id); err != nil || earlier.Row.Name != "" {
			if err == nil && earlier.Row.HasSandbox() {
				err = &journal.DamagedError{Path: store.Rows().Path(name), Err: fault.ErrRowLost}
			}
			return s, err
		}
	}
	return s, nil
}

// Destroying reports whether a destroy has been begun.
func (s Sandbox) Destroying() bool { return s.Session != nil && s.Session.Destroy != nil }

// Known reports whether anything is recorded.
func (s Sandbox) Known() bool { return s.Row.Exists() || s.Session.Unfinished() }

// RecordedPlan is the unfinished session's plan, or else what is published.
func (s Sandbox) RecordedPlan() session.Plan {
	if s.Session.Unfinished() && s.Session.Plan != nil && !s.Session.Retiring {
		plan := *s.Session.Plan
		if s.Row.HasSandbox() {
			plan.Place = s.Row.Place
		}
		return plan
	}
	return s.PublishedPlan()
}

// Answers are those that the wizard has journaled, and no plan has taken in.
func (s Sandbox) Answers() []session.Answer {
	if !s.Session.Unfinished() || s.Session.Retiring {
		return nil
	}
	return slices.Clone(s.Session.Answers)
}

// PublishedPlan is the plan of the sandbox that was last published, or the zero Plan.
func (s Sandbox) PublishedPlan() session.Plan {
	if !s.Row.HasSandbox() {
		return session.Plan{}
	}
	return session.PlanOf(s.Row)
}

// Recreating reports whether a recreate has been agreed or begun, and not finished.
func (s Sandbox) Recreating() bool {
	return s.Row.HasSandbox() && (s.RecordedPlan().Recreates(s.Row) || s.Row.Reservation.Create.ID != "")
}

// OwesChecks reports whether an unfinished session has checks or a dev container's commands to run, which a mere
// start does not run and so must not end.
func (s Sandbox) OwesChecks() bool {
	if !s.Session.Unfinished() {
		return false
	}

	// When the workspace could not be read, nobody knows yet which of the receipts still hold.
	void := s.Session.Failure != nil && fault.Code(s.Session.Failure.Code) == fault.CodeCheckVoid
	return void || s.LacksCheckReceipts() || len(s.Row.Settings.DevContainer.OwedStages(s.Row.Sandbox)) > 0
}

// LacksCheckReceipts reports whether the row fails to show that every check has passed.
func (s Sandbox) LacksCheckReceipts() bool {
	if len(s.Row.Settings.Checks) == 0 {
		return false
	}

	// The first release's receipts are in doubt once a session has changed the checks, or may have begun to run them.
	doubted := s.Session.Unfinished() && slices.ContainsFunc(s.Session.Records, func(record journal.Record) bool {
		switch record := record.(type) {
		case session.RowIntent:
			return !record.Row.SameChecks(s.Row)
		case session.Move:
			return record.To == session.Verify
		}
		return false
	})
	return s.Row.OwesChecks(doubted)
}

// Outstanding is the work that the records say is still to be done.
func (s Sandbox) Outstanding() health.Recorded {
	return health.Recorded{
		SessionOpen:    s.Session.Unfinished() || s.Row.State == registry.Pending,
		SessionStopped: s.Session.Unfinished() && s.Session.Failure != nil,
		Recreating:     s.Recreating(),
		ChecksOwed:     s.LacksCheckReceipts(),
	}
}

// CheckOwner refuses a reservation that is not the unfinished session's.
func (s Sandbox) CheckOwner() error {
	var owner registry.Owner
	if s.Session.Unfinished() {
		owner = s.Session.Owner()
		owner.Attempt = max(owner.Attempt, s.Row.Owner.Attempt)
	}
	return s.Row.CheckOwner(owner)
}

// Names returns every name that has a row or an unfinished session, in order.
func (store Store) Names() ([]string, error) {
	all, err := store.LoadAll()
	names := make([]string, len(all))
	for i, s := range all {
		names[i] = s.Row.Name
	}
	return names, err
}

// Entry is a name's state as far as it could be read, and why the rest could not.
type Entry struct {
	Sandbox
	Err error
}

// LoadAll reads each folder once, so that its time grows only with the names.
func (store Store) LoadAll() ([]Entry, error) {
	ids, err := store.Journals().IDs("")
	if err != nil {
		return nil, err
	}
	names, err := store.Rows().Names()
	if err != nil {
		return nil, err
	}
	byName := map[string][]session.ID{}
	for _, id := range ids {
		byName[id.Name()] = append(byName[id.Name()], id)
		names = append(names, id.Name())
	}
	slices.Sort(names)
	var all []Entry
	for _, name := range store.withRecords(slices.Compact(names)) {
		if s, err := store.loadWith(name, byName[name]); err != nil || s.Known() {
			all = append(all, Entry{s, err})
		}
	}
	return all, nil
}

// ChooseName picks the sandbox that --resume means when it is given no name.
func (store Store) ChooseName() (string, error) {
	all, err := store.LoadAll()
	if err != nil {
		return "", err
	}
	return ChooseAmong(all)
}

// ChooseAmong picks the one unfinished sandbox, or else the only one.
func ChooseAmong(all []Entry) (string, error) {
	var names, unfinished []string
	for _, s := range all {
		names = append(names, s.Row.Name)
		if s.Session.Unfinished() {
			unfinished = append(unfinished, s.Row.Name)
		}
	}
	if len(unfinished) > 0 {
		names = unfinished
	}
	switch len(names) {
	case 0:
		return "", nil
	case 1:
		return names[0], nil
	}
	return "", &fault.ChoiceError{Names: names}
}

// LoadKnown loads a name that has to exist.
func (store Store) LoadKnown(name string) (Sandbox, error) {
	if err := registry.CheckName(name); err != nil {
		return Sandbox{}, err
	}
	s, err := store.Load(name)
	if err == nil && !s.Known() {
		err = fault.ErrNoSuchSandbox
	}
	return s, err
}

// LoadPublished loads a name that has to have a sandbox, which is not being destroyed.
func (store Store) LoadPublished(name string) (Sandbox, error) {
	s, err := store.LoadKnown(name)
	switch {
	case err != nil:
		return s, err
	case s.Destroying():
		return s, fault.ErrDestroying
	case !s.Row.HasSandbox():
		return s, fault.ErrUnfinished
	}
	return s, nil
}

// PlacesOf returns where a name's sandbox is by its row, or else by its journals.
func (store Store) PlacesOf(s Sandbox) []registry.Place {
	row := s.Row
	if !row.Exists() {
		row = store.JournaledRow(row.Name)
	}
	if !row.Exists() {
		return nil
	}
	return []registry.Place{row.Place}
}

// JournaledRow is the last row that a readable journal holds.
func (store Store) JournaledRow(name string) registry.Row {
	entries, _ := store.Journals().List(name)
	for _, entry := range slices.Backward(entries) {
		if entry.Err == nil && entry.Session.Row.Name == name {
			return entry.Session.Row
		}
	}
	return registry.Row{Name: name}
}

// AgentOf returns the agent of a row's published sandbox.
func AgentOf(row registry.Row) (agent.Agent, error) {
	return agent.Of(row.Sandbox.Receipt.Inputs, row.Settings)
}
