package load

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Result is what a successful run measured.
type Result struct {
	Sent, Received int64
	// Elapsed runs from the first send, or the first credit, to the last confirmation or arrival.
	Elapsed time.Duration
	// Confirmation is zero without producers. EndToEnd is zero unless there are consumers too.
	Confirmation, EndToEnd Latency
}

// Rate returns the messages a second.
func (r Result) Rate() float64 { return float64(max(r.Sent, r.Received)) / max(r.Elapsed, 1).Seconds() }

// Latency holds percentiles, to a microsecond or three digits.
type Latency struct{ P50, P90, P99, P999, Max time.Duration }

const maxLatency = 24 * time.Hour

// latencies gathers times. A batch has few distinct ones, so equal neighbours are counted together.
type latencies struct {
	histogram *hdrhistogram.Histogram
	last      time.Duration
	repeats   int64
}

func newLatencies() latencies {
	return latencies{histogram: hdrhistogram.New(1, maxLatency.Microseconds(), 3)}
}

func (l *latencies) add(latency time.Duration) {
	if latency != l.last {
		l.flush()
		l.last = latency
	}
	l.repeats++
}

func (l *latencies) flush() {
	if l.repeats > 0 {
		value := min(max(l.last, time.Microsecond), maxLatency).Microseconds()
		_ = l.histogram.RecordValues(value, l.repeats) // fails only out of range
		l.repeats = 0
	}
}

func (l *latencies) summary() Latency {
	l.flush()
	if l.histogram.TotalCount() == 0 {
		return Latency{}
	}
	at := func(percentile float64) time.Duration {
		return time.Duration(l.histogram.ValueAtQuantile(percentile)) * time.Microsecond
	}
	return Latency{P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: at(100)}
}
