//go:build !linux

package journal

import "golang.org/x/sys/unix"

// SyncFileSystem puts on the disk all that has been written. Only Linux can keep to one file system.
func SyncFileSystem(string) error { return unix.Sync() }
