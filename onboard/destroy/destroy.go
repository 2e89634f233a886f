// Package destroy deletes a sandbox with its files and keys, unless that would lose work which was never pulled.
package destroy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"berth/journal"
	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/internal/session"
	"berth/onboard/ownership"
	"berth/onboard/remedy"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/detach"
)

// A Request holds the arguments of `berth destroy`.
type Request struct {
	Name    string
	Force   bool // an engine that does not answer keeps what it has
	Discard bool // work that was never pulled goes too
	Wait    time.Duration
}

// Flags returns the request's flags, as they are typed.
func (q Request) Flags() (flags []string) {
	if q.Force {
		flags = append(flags, "--force")
	}
	if q.Discard {
		flags = append(flags, "--discard")
	}
	return remedy.WithWait(q.Wait, flags...)
}

// Run deletes a sandbox with its files and keys.
func Run(ctx context.Context, store state.Store, q Request) report.Result {
	name := q.Name
	err := registry.CheckName(name)
	if err == nil && !store.Exists(ctx, name) {
		return report.Result{Name: name, Status: report.StatusMissing}
	}
	var places []registry.Place
	if err == nil {
		s, _ := store.Load(name) // damage is no obstacle here
		places = store.PlacesOf(s)
		err = destroy(ctx, store, q)
	}
	if err == nil {
		return report.Result{
			Name: name, Status: report.StatusDestroyed, Warnings: leftOnEngine(ctx, store, name, places),
		}
	}

	again := func() []string { return append([]string{"destroy", name, "--yes"}, q.Flags()...) }
	result := remedy.FailedResult(err, name, again()...)
	if isEngineGone(err) {
		q.Force = true
		result.Error.Remedy.Or = &fault.Remedy{
			First: "if that engine is gone for good, to forget the sandbox", Command: fault.Command(again()...),
		}
	}
	return result
}

func destroy(ctx context.Context, store state.Store, q Request) error {
	lock, err := store.Lock(ctx, q.Name, q.Wait)
	if err != nil {
		return err
	}
	defer lock.Release()
	lock.Sign("`berth destroy`")
	// Damaged state is no obstacle, since this is the last way out. Newer state is.
	s, err := store.Load(q.Name)
	if errors.Is(err, journal.ErrNewer) && !q.Force {
		return err
	}
	if !s.Destroying() {
		if err := protectWork(ctx, store, q); err != nil {
			return err
		}
		if s.Session, err = recordIntent(ctx, store, s, q.Force); err != nil {
			return err
		}
		defer s.Session.Close()
	}
	return Finish(ctx, store, s, q.Force)
}

// recordIntent records the intent only if it can be carried out, so that an
// engine that is down leaves the sandbox as it was.
func recordIntent(ctx context.Context, store state.Store, s state.Sandbox, force bool) (*session.Session, error) {
	places := store.PlacesOf(s)
	if len(places) == 0 {
		places = store.UnrecordedPlaces(ctx, s.Row.Name)
	}
	for _, at := range places {
		if _, _, err := store.Instances(ctx, at, s.Row.Name); err != nil && !force && !store.IsOriginals(at) {
			return nil, err
		}
	}
	next, err := store.Journals().Next(s.Row.Name)
	if err != nil {
		return nil, err
	}
	err = next.Append(session.Destroy{Time: time.Now(), Places: places})
	if !fault.IsDiskFull(err) {
		return next, err
	}
	next.Close()
	return recordIntentWithoutRoom(ctx, store, s, places)
}

// recordIntentWithoutRoom records the intent on a full disk, which may be the very reason to destroy.
func recordIntentWithoutRoom(
	ctx context.Context, store state.Store, s state.Sandbox, places []registry.Place,
) (*session.Session, error) {
	name := s.Row.Name
	if marked, err := store.Journals().MarkDestroy(name); err == nil {
		return marked, nil
	}

	// There is no journal to rename, or its folder has no room for a name. The logs are the one thing that can go
	// before the intent is recorded, once nothing runs that would take their room.
	_ = store.Halt(ctx, s) // with --force the engine need not answer
	if err := store.Home.EraseLogs(name); err != nil {
		return nil, err
	}
	next, err := store.Journals().Next(name)
	if err != nil {
		return nil, err
	}
	if next.Append(session.Destroy{Time: time.Now(), Places: places}) == nil {
		return next, nil
	}
	next.Close()
	return store.Journals().MarkDestroy(name)
}

// Finish can be repeated from any point: the journal that holds the intent goes last.
func Finish(ctx context.Context, store state.Store, s state.Sandbox, force bool) error {
	name := s.Row.Name
	// A copy lets go of its original's processes here, if no earlier command has. It needs no free space for that.
	_, _ = ownership.Settle(ctx, store.Home, store.Getenv)
	if err := store.EachProcess(name, func(p detach.Process) error { return p.Remove(ctx) }); err != nil {
		return err
	}
	places := slices.Clone(s.Session.Destroy.Places)
	if len(places) == 0 { // an intent that was recorded on a full disk names none
		places = store.PlacesOf(s)
	}
	// Local sandboxes live in the folders that are about to go, so they are removed whatever the row says.
	for _, at := range append(places, store.LocalPlaces()...) {
		if store.IsOriginals(at) {
			continue
		}
		err := removeFromPlace(ctx, store, at, s.Row)
		if err != nil && (!force || !isEngineGone(err)) {
			return err
		}
	}
	// Files of the first release have no mark if the disk had no room for one. The row is their proof.
	if ownership.MadeFiles(store.Home, name) {
		if err := store.Home.EraseFiles(name); err != nil {
			return err
		}
	}
	if err := store.Rows().Delete(name); err != nil {
		return err
	}
	if err := store.Home.Erase(name); err != nil {
		return err
	}
	return store.Journals().Erase(name)
}

func removeFromPlace(ctx context.Context, store state.Store, at registry.Place, row registry.Row) error {
	driver, instances, err := store.Instances(ctx, at, row.Name)
	if err != nil {
		return err
	}
	if id := row.Reservation.Create.ID; id != "" { // it may still be on its way
		instances = append(instances, runtime.Instance{Ref: runtime.Ref{Name: row.Name, ID: id}})
	}
	for _, instance := range instances {
		if err := driver.Remove(ctx, instance.Ref); err != nil {
			return err
		}
	}
	return files.RemoveFiles(ctx, driver, row)
}

// leftOnEngine says what a destroy has left because this folder could not prove it its own.
func leftOnEngine(ctx context.Context, store state.Store, name string, places []registry.Place) (warnings []string) {
	for _, at := range places {
		kind := store.KindOf(at)
		if kind.ListVolumes == nil || !store.Ownership().Inherits(at) {
			continue
		}
		driver, err := store.Driver(at)
		if copied, ok := errors.AsType[*ownership.CopyError](err); ok {
			warnings = append(warnings, fmt.Sprintf(
				"only this copy has forgotten %s: its container and files belong to %s, and stay", name,
				copied.Original))
		}
		if err != nil {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, state.SearchTimeout)
		if files, _ := driver.Files(ctx, name); files != runtime.NoFiles {
			warnings = append(warnings, fmt.Sprintf("the volumes of %s stay, since they may be another state "+
				"folder's too; "+
				"`%s` lists them", name, kind.ListVolumes(at.Home, name)))
		}
		cancel()
	}
	return warnings
}
