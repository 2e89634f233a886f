//go:build !crashtest

package crash

// Point marks an instant just before or after an effect.
func Point(string) {}

// Write marks a write that is about to happen, and returns the error that it is to fail with.
func Write(string) error { return nil }
