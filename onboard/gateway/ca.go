package gateway

import (
	"errors"
	"io/fs"
	"log/slog"

	"berth/onboard/gateway/ca"
)

// openCA loads the sandbox's CA, or makes one. A new one is written while the link is being made, so that a first
// start does not wait for the disk.
//
// A damaged file or a full disk must not keep the user out, so the CA then ends with the gateway. That harms only
// programs that run across two gateways, and the doctor reports the damage.
func (g *gateway) openCA(log *slog.Logger) (err error) {
	file := g.home.CAFile(g.ref.Name)
	var loadErr error
	if g.ca, loadErr = ca.Load(file); loadErr == nil {
		return nil
	}
	if g.ca, err = ca.New(); err != nil {
		return err
	}

	g.storingCA.Go(func() {
		err := loadErr
		if errors.Is(err, fs.ErrNotExist) {
			err = g.ca.Store(file)
		}
		if err != nil {
			log.Warn("using a temporary CA", "error", err)
		}
	})
	return nil
}
