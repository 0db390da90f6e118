package core

import (
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/queue"
)

// stuckWriteTime is how long a write takes before why blames the peer for not reading.
const stuckWriteTime = time.Second

// Outflow is a gauge of how far a consumer's deliveries have gone out. The core reads it, and is not
// told, since a writer that is stuck in a write can tell nobody.
type Outflow struct {
	// Charged has each delivery charged to the client's account. The receiver takes DeliveryMemory off for
	// each that it has finished with, and tells ResumeConsumer after one that is Last. It does not change.
	Charged bool
	// WrittenTo is the number of the last delivery that is wholly with the writer.
	WrittenTo    atomic.Uint64
	WindowClosed atomic.Bool
	// WritingSince is when the client's write under way began, in epoch milliseconds, or 0.
	WritingSince *atomic.Int64
}

func (o *Outflow) obstacle() queue.Obstacle {
	obstacle := queue.Obstacle{WrittenTo: o.WrittenTo.Load()}
	since := o.WritingSince.Load()
	switch {
	case since != 0 && time.Since(time.UnixMilli(since)) >= stuckWriteTime:
		obstacle.Cause = queue.NotReading
	case o.WindowClosed.Load():
		obstacle.Cause = queue.SessionWindowClosed
	}
	return obstacle
}
