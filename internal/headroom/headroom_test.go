package headroom

import (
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
