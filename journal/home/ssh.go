package home

import "path/filepath"

// SSH is the folder through which commands and gateways share their ssh to an engine.
func (h Home) SSH() string { return filepath.Join(h.dir, "ssh") }
