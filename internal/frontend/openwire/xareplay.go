package openwirefront

import (
	"time"

	"github.com/towline-mq/towline/internal/openwire"
)

// replayPause is a silence that no replay has, since a client writes all of one at once.
const replayPause = time.Second

// replayWatch tells the branches that a client replays from those that it begins after a reconnect.
//
// Their commands are the same, and a replay has commits and rollbacks too. But a client waits for the answer
// to a new end, perhaps to a new begin too, and never to a replayed one. So those answers are put off until the
// transactions fall silent. A branch that has had no work by then has lost none.
type replayWatch struct {
	conn *conn
	// unanswered has each branch's last begin or end. It is nil unless the watch is on.
	unanswered map[*transaction]openwire.Header
	// heard says that a transaction has had a command since the last look.
	heard bool
}

func (w *replayWatch) postpone(begun *transaction, step openwire.Header) {
	if w.unanswered == nil {
		w.unanswered = map[*transaction]openwire.Header{}
		w.conn.client.After(replayPause, w.look)
	}
	// A step that had no answer on the last socket comes twice.
	if earlier, found := w.unanswered[begun]; found && earlier.CommandID != step.CommandID {
		w.conn.answer(earlier, nil)
	}
	w.unanswered[begun] = step
	w.heard = true
}

// release answers the last step of a branch that has ended, if that is still to be done.
func (w *replayWatch) release(ended *transaction) {
	if step, found := w.unanswered[ended]; found {
		delete(w.unanswered, ended)
		w.conn.answer(step, nil)
	}
}

func (w *replayWatch) look() {
	c := w.conn
	// Silence proves nothing while the broker does not read, or is inside a message.
	if c.failover.replaying && (w.heard || c.held || c.Congested() || c.frames.large != nil) {
		w.heard = false
		c.client.After(replayPause, w.look)
		return
	}
	c.failover.endReplay()
	for begun, step := range w.unanswered {
		begun.replayed = begun.hasWork
		c.answer(step, nil)
	}
	w.unanswered = nil
}
