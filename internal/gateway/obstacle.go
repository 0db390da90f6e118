package gateway

import (
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/queue"
)

// outflow is how far a consumer's deliveries have gone out. The writer sets it, and the engine reads it
// without the connection's mutex, since a writer that is stuck in a write can tell nobody.
type outflow struct {
	// writtenTo is the number of the last delivery that is wholly in an Output.
	writtenTo    atomic.Uint64
	windowClosed atomic.Bool
}

// noteOutflow is called after each Output.
func (k *consumer) noteOutflow() {
	k.outflow.writtenTo.Store(k.sentTo - min(uint64(k.link.Queued()), k.sentTo))
	k.outflow.windowClosed.Store(k.link.WaitsForWindow())
}

// Obstacle implements engine.Transmitter.
func (k *consumer) Obstacle() queue.Obstacle {
	obstacle := queue.Obstacle{WrittenTo: k.outflow.writtenTo.Load()}
	writingSince := k.connection.writer.writingSince.Load()
	switch {
	case writingSince != 0 && time.Since(time.UnixMilli(writingSince)) >= stuckWriteTime:
		obstacle.Cause = queue.NotReading
	case k.outflow.windowClosed.Load():
		obstacle.Cause = queue.SessionWindowClosed
	}
	return obstacle
}
