package headroom

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestHeadroomShrinksAsTheHeapGrows(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(100)
	Keep(t.Context())
	backlog := make([]byte, 400<<20)
	setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(time.Minute); ; runtime.GC() {
		if metrics.Read(setting); setting[0].Value.Uint64() == 10 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("the headroom stays at %d%%", setting[0].Value.Uint64())
		}
	}
	runtime.KeepAlive(backlog)
}

func TestCeilingFollowsTheLimitAndTheConnections(t *testing.T) {
	const memory = 64 << 20
	for _, connections := range []int64{0, 10_000} {
		got := ceiling(memory, usage{live: memory, overhead: 8<<20 + connections*(16<<10), connections: connections})
		promised := 128<<20 + connections*(25<<10)
		if got+programSize != promised {
			t.Errorf("with %d connections the ceiling is %d, and %d may be resident", connections, got, promised)
		}
	}
}

func TestCeilingGivesWayToALiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	NoteLimit(16 << 20)
	t.Cleanup(func() {
		NoteLimit(0)
		debug.SetGCPercent(100)
		debug.SetMemoryLimit(math.MaxInt64)
	})
	Keep(t.Context())
	backlog := make([]byte, 400<<20)
	for deadline := time.Now().Add(time.Minute); ; runtime.GC() {
		if got := read("/gc/gomemlimit:bytes"); got > 440<<20 && got < 500<<20 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("the ceiling stays at %d", got)
		}
	}
	runtime.KeepAlive(backlog)
}
