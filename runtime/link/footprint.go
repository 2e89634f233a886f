package link

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
)

// RequestFootprint is answered with the guest's Footprint.
const RequestFootprint = "footprint@berth"

// A Footprint is what a long-lived process holds, and so what a leak would raise.
type Footprint struct {
	Goroutines  int    `json:"goroutines"`
	Descriptors int    `json:"descriptors"`
	Heap        uint64 `json:"heap"`     // the bytes in use
	Resident    uint64 `json:"resident"` // bytes, or zero where there is no /proc
}

func (f Footprint) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, %.1f MiB of heap, %d MiB resident",
		f.Goroutines, f.Descriptors, float64(f.Heap)/(1<<20), f.Resident>>20)
}

// OwnFootprint measures this process. Nobody else could: the guest is hidden even from its own user.
func OwnFootprint() Footprint {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // a pool's buffers outlive one
	runtime.ReadMemStats(&memory)
	f := Footprint{Goroutines: runtime.NumGoroutine(), Heap: memory.HeapAlloc}
	for _, dir := range []string{"/proc/self/fd", "/dev/fd"} {
		if open, err := os.ReadDir(dir); err == nil {
			f.Descriptors = len(open) - 1 // the folder's own
			break
		}
	}
	var size, pages uint64
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	f.Resident = pages * uint64(os.Getpagesize())
	return f
}

// Footprint returns what the guest says that it holds.
func (c *Client) Footprint(ctx context.Context) (f Footprint, err error) {
	reply, err := c.request(ctx, RequestFootprint, nil)
	if err == nil {
		err = json.Unmarshal(reply, &f)
	}
	return f, err
}
