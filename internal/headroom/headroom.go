// Package headroom sizes the garbage collector's headroom for a broker.
//
// Go lets the heap double between collections, which would double the memory of
// a deep backlog. The broker's indexes are nearly free of pointers, so collecting
// them is cheap and a tenth is enough. Go also keeps what it has freed for a while,
// so the runtime is given a ceiling at which it returns that at once.
//
// Those are settings of the whole process, so only "towline serve" makes them; a
// program that embeds the broker has its own.
package headroom

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const (
	// A heap may grow by at least this much, or double if that is less, so that a
	// small one is not collected over and over.
	least = 32 << 20
	// leastUnderCeiling is what a heap may grow by even if that takes it through the ceiling.
	leastUnderCeiling = 8 << 20

	// The process may have one and a half times limits.memory resident, and so much more.
	residentBase, residentPerConnection = 32 << 20, 25 << 10
	// programSize is the resident part of the executable, which the runtime does not count.
	programSize = 24 << 20
	// A connection has a reader and a writer.
	goroutinesPerConnection = 2
)

var limit atomic.Int64

// NoteLimit tells Keep of limits.memory. It changes nothing in a process that does not call Keep.
func NoteLimit(memory int64) { limit.Store(memory) }

// Keep adjusts the headroom and the ceiling after each collection, until ctx ends. With GOMEMLIMIT set
// it leaves the ceiling alone, and with GOGC set it does nothing.
func Keep(ctx context.Context) {
	if os.Getenv("GOGC") != "" || ctx.Err() != nil {
		return
	}
	now := measure()
	debug.SetGCPercent(percent(now.live))
	if memory := limit.Load(); memory > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(ceiling(memory, now))
	}
	// An object with a pointer is never batched with others, so it goes in the next cycle.
	runtime.AddCleanup(new(*byte), Keep, ctx)
}

// usage is the process after a collection.
type usage struct {
	// live is the heap that survived, and overhead the stacks and the runtime's own tables.
	live, overhead int64
	connections    int64
}

func measure() usage {
	return usage{
		live: read("/gc/heap/live:bytes"),
		overhead: read("/memory/classes/total:bytes") - read("/memory/classes/heap/objects:bytes", "/memory/classes/heap/unused:bytes",
			"/memory/classes/heap/free:bytes", "/memory/classes/heap/released:bytes"),
		connections: int64(runtime.NumGoroutine() / goroutinesPerConnection),
	}
}

// read returns the sum of some of the runtime's metrics.
func read(names ...string) (sum int64) {
	samples := make([]metrics.Sample, len(names))
	for index, name := range names {
		samples[index].Name = name
	}
	metrics.Read(samples)
	for _, each := range samples {
		sum += int64(each.Value.Uint64())
	}
	return sum
}

func percent(live int64) int {
	return int(min(max(100*least/max(live, 1), 10), 100))
}

// ceiling gives way to a heap that is alive, since the collector would otherwise run without a pause.
func ceiling(memory int64, now usage) int64 {
	const noOverflow = 1 << 60
	memory = min(memory, noOverflow)
	promised := memory + memory/2 + residentBase + now.connections*residentPerConnection - programSize
	needed := now.overhead + now.live + max(now.live/8, leastUnderCeiling)
	return max(promised, needed)
}
