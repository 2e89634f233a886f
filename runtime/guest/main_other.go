//go:build !linux

package guest

import "errors"

// Main is the guest, which needs Linux.
func Main([]string) error { return errors.New("the guest runs only on Linux") }
