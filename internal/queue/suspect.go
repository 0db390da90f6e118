package queue

import "slices"

// When a connection is lost with many messages on it, any one may have crashed
// the consumer, so none is blamed. A message that keeps being lost becomes a
// suspect and travels alone: one to a connection, and with nothing else at its
// consumer. Losing it then is its own failure.
//
// A consumer that settles in batches would wait for ever for a second message,
// so isolation has a patience. That doubles with each further loss, until it
// outlasts a message that is slow to crash its consumer.
const (
	lossesToSuspect = 3
	patienceMillis  = 1000
	patienceDoubles = 10
)

// Connection is what the consumers of one client share, across queues.
type Connection struct {
	unsettled int
	// How many of those have been lost before, now and when it was lost itself.
	doubtful, doubtfulAtLoss int
	isolating                *Consumer
	waiting                  []*Consumer
}

// Unsettled returns how many messages the connection has.
func (c *Connection) Unsettled() int { return c.unsettled }

// NoteLoss comes before the Recalls of a connection that is lost. An isolated
// suspect is blamed only if nothing else on it had been lost before.
func (c *Connection) NoteLoss() { c.doubtfulAtLoss = c.doubtful }

// count leaves out a pre-settled flight, which the client has not had and so cannot be harmed by.
func (c *Consumer) count(current flight, sign int) {
	if c.Presettled {
		return
	}
	c.Connection.unsettled += sign
	if current.has(flightDoubtful) {
		c.doubtful += sign
		c.Connection.doubtful += sign
	}
}

func (q *Queue) mustIsolate(consumer *Consumer, counts history) bool {
	if counts.losses == 0 || consumer.lenient || consumer.Presettled {
		return false
	}
	lastAttempt := q.policy.MaxDeliveries > 0 && int(counts.failures+counts.losses)+1 >= q.policy.MaxDeliveries
	return lastAttempt || counts.losses >= lossesToSuspect
}

// pause stops deliveries to a consumer for the sake of a suspect.
func (q *Queue) pause(consumer *Consumer, suspect history, now int64) {
	doubles := min(max(suspect.losses, lossesToSuspect)-lossesToSuspect, patienceDoubles)
	consumer.pausedUntil = now + patienceMillis<<doubles
	q.watch(consumer.pausedUntil)
	q.relist(consumer)
	if connection := consumer.Connection; consumer.flights.Len() == 0 && !slices.Contains(connection.waiting, consumer) {
		connection.waiting = append(connection.waiting, consumer)
	}
}

// await pauses a consumer whose next message is a suspect that it cannot take yet.
func (q *Queue) await(consumer *Consumer, position uint64, suspect history, now int64) {
	q.pause(consumer, suspect, now)
	consumer.awaits = position
	q.awaiting = append(q.awaiting, consumer)
}

// stopAwaiting is called when a message is no longer on offer.
func (q *Queue) stopAwaiting(position uint64) {
	q.glance(len(q.awaiting))
	for index := len(q.awaiting) - 1; index >= 0; index-- {
		if q.awaiting[index].awaits == position {
			q.unpause(q.awaiting[index])
		}
	}
}

func (q *Queue) unpause(consumer *Consumer) {
	if consumer.pausedUntil != 0 {
		consumer.pausedUntil = 0
		q.awaiting = without(q.awaiting, consumer)
		q.relist(consumer)
	}
}

// endIsolation is called when a consumer has nothing left.
func (q *Queue) endIsolation(consumer *Consumer) {
	consumer.lenient = false
	q.unpause(consumer)
	connection := consumer.Connection
	if connection.isolating != consumer {
		return
	}
	for _, waiting := range connection.waiting {
		if !waiting.detached && waiting.flights.Len() == 0 {
			waiting.queue.unpause(waiting)
			waiting.queue.host.Wake()
		}
	}
	connection.isolating, connection.waiting = nil, nil
}
