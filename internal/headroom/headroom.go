// Package headroom sizes the garbage collector's headroom for a broker.
//
// Go lets the heap double between collections, which would double the memory of
// a deep backlog. The broker's indexes are nearly free of pointers, so collecting
// them is cheap and a tenth is enough. That is a setting of the whole process, so
// only "towline serve" makes it; a program that embeds the broker has its own.
package headroom

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A heap may grow by at least this much, or double if that is less, so that a
// small one is not collected over and over.
const least = 32 << 20

// Keep adjusts the headroom after each collection, until ctx ends. It does
// nothing if GOGC is set.
func Keep(ctx context.Context) {
	if os.Getenv("GOGC") != "" || ctx.Err() != nil {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percent(live[0].Value.Uint64()))
	// An object with a pointer is never batched with others, so it goes in the next cycle.
	runtime.AddCleanup(new(*byte), Keep, ctx)
}

func percent(live uint64) int {
	return int(min(max(100*least/max(live, 1), 10), 100))
}
