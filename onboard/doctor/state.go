package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"berth/journal/home"
	"berth/onboard"
	"berth/onboard/destroy"
	"berth/onboard/fault"
	"berth/onboard/health"
	"berth/onboard/option"
	"berth/onboard/state"
	"berth/runtime"
)

func (t *target) checkDestroy(context.Context) finding {
	if !t.Destroying() {
		return passed("the sandbox is not being destroyed")
	}
	return t.failed(fault.ErrDestroying, func(ctx context.Context, _ *state.Lock) (string, error) {
		return "finished the destroy", destroy.Finish(ctx, t.Store, t.Sandbox, false)
	})
}

func (t *target) checkRow(context.Context) finding {
	switch {
	case t.rowErr != nil:
		return t.failed(t.rowErr, t.rebuildRow)
	case !t.Row.Exists():
		return passed("the sandbox has no record yet")
	}
	return passed(fmt.Sprintf("%s, revision %d", t.Row.State, t.Row.Revision))
}

func (t *target) rebuildRow(ctx context.Context, _ *state.Lock) (did string, err error) {
	did = "found no copy of the sandbox's record in its journals"
	aside := ""
	if !errors.Is(t.rowErr, fault.ErrRowLost) {
		if aside, err = t.setAside(t.Rows().Path(t.name)); err != nil {
			return "", err
		}
		aside = "; the damaged file is now " + aside
	}
	if row := t.JournaledRow(t.name); row.Exists() {
		// The journal may be behind, and the files may have been used since. Never treat them as new and disposable.
		row.Reservation.Create.NewFiles = false
		did, err = "rebuilt the sandbox's record from its journal", t.Rows().Restore(ctx, row)
	}
	return did + aside, err
}

func (t *target) checkJournals(context.Context) finding {
	var damage []error
	for _, entry := range t.journals {
		damage = append(damage, entry.Err)
	}
	if err := errors.Join(damage...); err != nil {
		return t.failed(err, t.replaceJournals)
	}
	if t.listErr != nil {
		return t.failed(t.listErr, nil)
	}
	return passed(fmt.Sprint("intact journals: ", len(t.journals)))
}

// replaceJournals writes the new session first, so that the row is never in no journal.
func (t *target) replaceJournals(ctx context.Context, lock *state.Lock) (did string, err error) {
	if t.Session == nil && t.Row.Exists() {
		if err := onboard.ReleaseReservation(ctx, t.Store, t.Sandbox, lock); err != nil {
			return "", err
		}
		did = "started a new journal from the sandbox's record; "
	}
	var kept []string
	for _, entry := range t.journals {
		if entry.Err != nil {
			aside, err := t.setAside(t.Journals().Path(entry.ID))
			if err != nil {
				return "", err
			}
			kept = append(kept, aside)
		}
	}
	return did + "the damaged data is kept in " + strings.Join(kept, " and "), nil
}

func (t *target) checkRuntime(context.Context) finding {
	at := t.RecordedPlan().Place
	if t.Row.Exists() {
		at = t.Row.Place
	}
	if at.Runtime == "" {
		return passed("no runtime is chosen yet")
	}
	if obstacle := t.host.obstacle(t.name, true); obstacle != "" {
		return hiddenBy(obstacle)
	}
	if _, _, err := t.places(at); err != nil {
		return t.failed(err, nil)
	}
	return passed(strings.TrimSuffix(at.Runtime+" at "+at.Where(), " at "))
}

func (t *target) checkReservation(context.Context) finding {
	if err := t.CheckOwner(); err != nil {
		return t.failed(fmt.Errorf("%w, which can no longer be resumed", err),
			func(ctx context.Context, lock *state.Lock) (string, error) {
				return "released the reservation", onboard.ReleaseReservation(ctx, t.Store, t.Sandbox, lock)
			})
	}
	return passed("no abandoned onboarding has reserved the name")
}

func (t *target) checkFiles(context.Context) finding {
	if !t.Row.HasSandbox() {
		return passed("the sandbox has no files yet")
	}
	if err := t.verdict().err; errors.Is(err, fault.ErrFilesMissing) {
		found := t.failed(err, nil)
		giveUp := fault.Remedy{First: "to give up the files and snapshots, and start again",
			Command: found.advice.Command}
		found.advice = fault.Remedy{First: "put the files back, as with `berth snapshot restore " + t.name + " TAG`",
			Command: fault.Command("onboard", t.name, "--resume"), Or: &giveUp}
		return found
	}
	return passed("workspace and home folder are there")
}

func (t *target) checkStrays(ctx context.Context) finding {
	places := t.PlacesOf(t.Sandbox)
	if !t.Row.Exists() {
		places = t.UnrecordedPlaces(ctx, t.name)
	}
	if len(places) == 0 {
		places = t.LocalPlaces()
	}
	var removals []func(context.Context) error
	count := 0
	for _, at := range places {
		driver, instances, err := t.places(at)
		var found state.Strays
		if err == nil {
			found, err = t.FindStrays(t.Sandbox, instances)
		}
		if err != nil {
			return t.failed(err, nil)
		}
		count += found.Count()
		removals = append(removals,
			func(ctx context.Context) error { return t.RemoveStrays(ctx, driver, t.Sandbox, found) })
	}
	if count > 0 {
		return t.failed(fmt.Errorf("%d sandboxes, processes or secrets are left over from earlier runs", count),
			func(ctx context.Context, _ *state.Lock) (did string, err error) {
				for _, remove := range removals {
					err = cmp.Or(err, remove(ctx))
				}
				return fmt.Sprintf("removed %d leftovers, and kept the files", count), err
			})
	}
	if len(places) > 0 && !t.Known() {
		if driver, _, err := t.places(places[0]); err == nil {
			if files, _ := driver.Files(ctx, t.name); files != runtime.NoFiles {
				return finding{status: CheckWarn, detail: "its files exist, but Berth has no record of the sandbox",
					advice: fault.Remedy{
						First:   "create the sandbox again, with your provider in place of echo",
						Command: fault.Command("onboard", t.name, "--runtime", places[0].Runtime, "--provider", "echo")}}
			}
		}
	}
	return passed("nothing is left over from earlier runs")
}

func (t *target) checkSecrets(context.Context) finding {
	ids := slices.Compact(slices.Sorted(slices.Values(t.SecretIDs())))
	for _, id := range ids {
		if _, err := t.Home.ReadSecret(id); err != nil {
			return t.failed(fmt.Errorf("%w: %w", home.ErrSecretLost, errors.New(fault.CauseOf(err))), nil)
		}
	}
	return passed(fmt.Sprint("stored secrets: ", len(ids)))
}

func (t *target) checkAuthority(context.Context) finding {
	err := t.Row.CheckAuthority()
	switch {
	case err == nil && !t.Row.Settings.Route.HostLocal():
		return passed("the provider is not a local model server")
	case err == nil:
		return passed("the record of the local model server is complete")
	case t.request.Offline:
		return t.failed(err, nil)
	}
	return t.failed(err, func(ctx context.Context, lock *state.Lock) (string, error) {
		return "checked the local model server again, and updated its record",
			t.resume(ctx, option.Request{Reprobe: true}, lock)
	})
}

func (t *target) checkSession(context.Context) finding {
	condition := health.Overall(health.Ready, t.Outstanding())
	switch {
	case condition == health.ChecksOwed:
		return t.warning(fault.ErrChecksOwed)
	case !t.Session.Unfinished(): // An abandoned reservation has a check of its own.
		return passed("no onboarding is unfinished")
	}

	found := t.warning(fault.ErrUnfinished)
	found.detail = fmt.Sprintf("%s is unfinished", t.Session.ID)
	if failure := t.Session.Failure; failure != nil {
		stopped := fault.Failure{Failure: *failure}
		found.detail = "its onboarding stopped: " + stopped.MessageWithoutName(t.name)
		found.advice = failure.Remedy
	}
	return found
}
