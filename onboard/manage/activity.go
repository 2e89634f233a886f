package manage

import (
	"berth/onboard/gateway/logfile"
	"berth/onboard/state"
	"berth/registry"
)

// Activity returns the end of a sandbox's gateway log, oldest line first. It changes and starts nothing.
func Activity(store state.Store, name string) ([]logfile.Entry, error) {
	if err := registry.CheckName(name); err != nil {
		return nil, err
	}
	return logfile.Recent(store.Home.Log(name))
}
