package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// queue is the lightest machine: a range of ids. A record without a body
// removes the first.
type queue struct {
	*Store
	first, next, appended uint64
	header, body          []byte
}

func openQueue(t testing.TB, options Options) *queue {
	t.Helper()
	s, err := Open(options)
	must(t, err)
	q := &queue{Store: s, first: 1, next: 1, header: make([]byte, 24), body: content(1, 1024)}
	must(t, s.Load(q))
	q.appended = q.next - 1
	return q
}

func (q *queue) Apply(record Record) error {
	if record.BodyID != 0 {
		q.next++
	} else {
		q.Release(q.first)
		q.first++
	}
	return nil
}

func (q *queue) Finish() bool { return true }

func (q *queue) Applied() {}

func (q *queue) Snapshot() func(io.Writer) error { return func(io.Writer) error { return nil } }

func (q *queue) Restore(io.Reader) error {
	q.first, _ = q.bodies.First()
	for q.next = q.first; q.next <= q.highestID; q.next++ {
		q.Retain(q.next, 1)
	}
	return nil
}

func (q *queue) send(count int, durable bool) error {
	for range count {
		q.appended++
		q.AppendBody(q.header, q.appended, q.body, nil, durable)
	}
	_, err := q.Flush()
	return err
}

func (q *queue) receive(count int, durable bool) error {
	for id := q.first; id < q.first+uint64(count); id++ {
		body := q.Pin(id)
		if _, err := body.Bytes(); err != nil {
			return err
		}
		body.Release()
		q.Append(q.header[:8], durable)
	}
	return nil
}

func (q *queue) maintain() (err error) {
	for err == nil && q.NeedsMaintenance() {
		_, err = q.Maintain()
	}
	return err
}

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	for _, durable := range []bool{true, false} {
		q := openQueue(t, Options{Directory: t.TempDir(), CacheSize: 1 << 20})
		round := func() {
			if err := q.send(20, durable); err != nil {
				t.Fatal(err)
			}
			must(t, q.receive(20, durable))
		}
		for range 100 {
			round()
		}
		// The average is rounded down, which forgives a segment or a volatile buffer.
		if allocations := testing.AllocsPerRun(100, round); allocations != 0 {
			t.Errorf("durable %v: %v allocations for 20 messages", durable, allocations)
		}
		must(t, q.Close())
	}
}

func BenchmarkMessage(b *testing.B) {
	for _, test := range []struct {
		name    string
		batch   int
		durable bool
	}{{"single", 1, true}, {"batched", 500, true}, {"volatile", 500, false}} {
		b.Run(test.name, func(b *testing.B) {
			q := openQueue(b, Options{Directory: b.TempDir()})
			b.ReportAllocs()
			b.ResetTimer()
			for sent := 0; sent < b.N; sent += test.batch {
				must(b, errors.Join(q.send(test.batch, test.durable), q.receive(test.batch, test.durable), q.maintain()))
			}
			b.StopTimer()
			must(b, q.Close())
		})
	}
}

// BenchmarkBacklog stores b.N messages, restarts without a clean stop, and drains them.
func BenchmarkBacklog(b *testing.B) {
	const batch = 1000
	options := Options{Directory: b.TempDir()}
	q, start := openQueue(b, options), time.Now()
	lap := func(unit string, per int) {
		b.ReportMetric(float64(time.Since(start))/float64(per), unit)
		start = time.Now()
	}
	for sent := 0; sent < b.N; sent += batch {
		must(b, errors.Join(q.send(batch, true), q.maintain()))
	}
	lap("ns/send", b.N)
	_ = q.fail(errors.New("killed"))
	_ = q.Close()
	q = openQueue(b, options)
	lap("ms/restart", int(time.Millisecond))
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "heap-MiB")
	for received := 0; received < b.N; received += batch {
		must(b, errors.Join(q.receive(batch, true), q.send(0, true), q.maintain()))
	}
	lap("ns/receive", b.N)
	must(b, q.Close())
}

// BenchmarkBlob reports a blob's rate as a share of a plain synced copy's.
func BenchmarkBlob(b *testing.B) {
	const pieces = 4096
	piece := content(1, 64<<10)
	q := openQueue(b, Options{Directory: b.TempDir()})
	timed := func(target io.Writer, finish func() error) time.Duration {
		start := time.Now()
		for range pieces {
			_, err := target.Write(piece)
			must(b, err)
		}
		must(b, finish())
		return time.Since(start)
	}
	var plain, stored time.Duration
	name := filepath.Join(b.TempDir(), "plain")
	for b.Loop() {
		file, err := os.Create(name)
		must(b, err)
		plain += timed(file, file.Sync)
		must(b, errors.Join(file.Close(), os.Remove(name)))
		blob, err := q.CreateBlob()
		must(b, err)
		stored += timed(blob, blob.Finish)
		blob.Abort()
	}
	b.ReportMetric(float64(plain)/float64(stored), "of-plain-rate")
	must(b, q.Close())
}
