package state

import (
	"context"

	"berth/onboard/fault"
)

// LocateFullDisk makes a *fault.DiskFullError of a failure for want of room, and returns any other as it is.
func (store Store) LocateFullDisk(ctx context.Context, name string, err error) error {
	if !fault.IsDiskFull(err) {
		return err
	}
	row, loadErr := store.Rows().Load(name)
	if loadErr != nil || !row.HasSandbox() {
		return err
	}
	driver, driverErr := store.Driver(row.Place)
	if driverErr != nil {
		return err
	}
	return &fault.DiskFullError{Err: err, Name: name, Folders: driver.LocateFiles(ctx, name)}
}
