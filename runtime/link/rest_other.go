//go:build !linux

package link

func unmapProgram() {}
