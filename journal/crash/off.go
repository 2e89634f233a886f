//go:build !crashtest

// Package crash marks the instants at which tests kill Berth or fill its disk.
// Without the build tag "crashtest" the marks compile to nothing.
package crash

// Point marks an instant just before or after an effect.
func Point(string) {}

// Write marks a write that is about to happen, and returns the error that it is to fail with.
func Write(string) error { return nil }
