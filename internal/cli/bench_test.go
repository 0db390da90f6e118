package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/load"
)

func TestBenchPrintsOnlyWhatItMeasured(t *testing.T) {
	const ms = time.Millisecond
	record := newBenchRecord(load.Result{
		Sent: 1000, Elapsed: 500 * ms, Confirmation: load.Latency{P50: ms / 4, P90: ms, P99: 2 * ms, P999: 3 * ms, Max: 40 * ms},
	})
	encoded, err := json.Marshal(record)
	want := `{"sent":1000,"received":0,"seconds":0.5,"messages_per_second":2000,` +
		`"confirmation_ms":{"p50":0.25,"p90":1,"p99":2,"p99_9":3,"max":40}}`
	if err != nil || string(encoded) != want {
		t.Errorf("got %s (%v), want %s", encoded, err, want)
	}
	var text strings.Builder
	want = `Sent 1000 and received 0 in 0.500 s: 2000 messages a second

Latency in ms   p50     p90     p99     p99.9   max
Confirmation    0.250   1.000   2.000   3.000   40.000
`
	if err := printBench(&text, record); err != nil || text.String() != want {
		t.Errorf("got (%v)\n%swant\n%s", err, &text, want)
	}
}

func TestBenchRefusesAnImpossibleWorkload(t *testing.T) {
	var stdout, stderr strings.Builder
	status := Run(t.Context(), []string{"bench", "--size", "8"}, strings.NewReader(""), &stdout, &stderr)
	if status != exitUsage || !strings.Contains(stderr.String(), "the size must be from 32") {
		t.Errorf("got status %d and %q", status, &stderr)
	}
}
