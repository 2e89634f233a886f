package main

import (
	"runtime"
	"runtime/debug"
)

// delayFirstCollection lets the heap reach 12 MB in place of 4 before Go first collects garbage. Most commands end
// sooner, and a collection is a tenth of an onboarding's work. Later collections come as usual.
func delayFirstCollection() {
	usual := debug.SetGCPercent(300)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
