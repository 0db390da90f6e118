package engine

import (
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// A client that reconnects may repeat a branch's sends and not its acknowledgements, and nothing in what it
// repeats says that there were any. So the clients that acknowledge in branches are logged, once each, and
// the others' branches are known to be whole.

const (
	// maxReceivers is how many are remembered. Replays depend on it, so it is a part of the format.
	maxReceivers = 1 << 14
	// received is the outcome of each entry in their window.
	received = record.Committed
)

// NoteReceiver logs that a client, by a name that it keeps across connections, acknowledges in branches.
// It reports whether that is stored already. Otherwise it is by the next Barrier.
func (e *Engine) NoteReceiver(name string) (stored bool) {
	if e.Store.Allows(store.Format2) != nil {
		return true
	}
	window, key := &e.branches.log.receivers, keyOf([]byte(name))
	if window.isAmongLatest(key, maxReceivers/2) {
		return true
	}
	if _, isComing := window.coming[key]; !isComing {
		window.expect(record.Decision{Name: key, Outcome: received})
		e.journal.append((&record.Receiver{Name: key}).Append(e.journal.begin()), true)
	}
	return false
}

// MayHaveReceived is false for a client that has acknowledged nothing in any branch that it has left.
func (e *Engine) MayHaveReceived(name string) bool {
	return e.Store.Allows(store.Format2) != nil || e.branches.log.receivers.find(keyOf([]byte(name))).Outcome == received
}

func (l *preparedLog) applyReceiver(data []byte) error {
	var receiver record.Receiver
	if err := receiver.Decode(data); err != nil {
		return err
	}
	l.receivers.add(record.Decision{Name: receiver.Name, Outcome: received}, maxReceivers)
	return nil
}
