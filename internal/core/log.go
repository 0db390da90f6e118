package core

import (
	"context"
	"log/slog"
	"sync/atomic"
)

// maxWaitingLines bounds the lines that wait for a slow log.
const maxWaitingLines = 1024

// logQueue writes the engine's log on a goroutine of its own, so that a slow log cannot hold the lock.
// Past its limit it drops lines, and says how many.
type logQueue struct {
	target  *slog.Logger
	lines   chan logLine
	dropped atomic.Int64
	written chan struct{}
}

type logLine struct {
	handler slog.Handler
	record  slog.Record
}

func startLogQueue(target *slog.Logger) *logQueue {
	q := &logQueue{target: target, lines: make(chan logLine, maxWaitingLines), written: make(chan struct{})}
	go q.write()
	return q
}

func (q *logQueue) logger() *slog.Logger { return slog.New(queuedHandler{q.target.Handler(), q}) }

func (q *logQueue) write() {
	defer close(q.written)
	for line := range q.lines {
		if line.handler == nil {
			return
		}
		_ = line.handler.Handle(context.Background(), line.record)
		if dropped := q.dropped.Swap(0); dropped > 0 {
			q.target.Warn("dropped lines of the log, which was not written fast enough", "lines", dropped)
		}
	}
}

// stop returns once the lines so far are written. Later ones are not.
func (q *logQueue) stop() {
	q.lines <- logLine{}
	<-q.written
}

type queuedHandler struct {
	slog.Handler
	queue *logQueue
}

func (h queuedHandler) Handle(_ context.Context, record slog.Record) error {
	// A value may be the engine's own, which only the lock's holder may read.
	settled := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	record.Attrs(func(each slog.Attr) bool {
		each.Value = each.Value.Resolve()
		if each.Value.Kind() == slog.KindAny {
			each.Value = slog.StringValue(each.Value.String())
		}
		settled.AddAttrs(each)
		return true
	})
	select {
	case h.queue.lines <- logLine{h.Handler, settled}:
	default:
		h.queue.dropped.Add(1)
	}
	return nil
}

func (h queuedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return queuedHandler{h.Handler.WithAttrs(attrs), h.queue}
}

func (h queuedHandler) WithGroup(name string) slog.Handler {
	return queuedHandler{h.Handler.WithGroup(name), h.queue}
}
