//go:build !linux

package e2e

import "errors"

func mountSmallDisk(string) error { return errors.ErrUnsupported }
