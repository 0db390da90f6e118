package queue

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
	isolating *Consumer
	waiting   []*Consumer
}

// Unsettled returns how many messages the connection has.
func (c *Connection) Unsettled() int { return c.unsettled }

func (q *Queue) mustIsolate(consumer *Consumer, extra detail) bool {
	attempts := extra.attempts()
	if attempts.Losses == 0 || consumer.lenient || consumer.Presettled {
		return false
	}
	lastAttempt := q.policy.MaxDeliveries > 0 && int(attempts.Failures+attempts.Losses)+1 >= q.policy.MaxDeliveries
	return lastAttempt || attempts.Losses >= lossesToSuspect
}

// pause stops deliveries to a consumer for the sake of a suspect.
func (q *Queue) pause(consumer *Consumer, suspect detail, now int64) {
	doubles := min(max(suspect.attempts().Losses, lossesToSuspect)-lossesToSuspect, patienceDoubles)
	consumer.pausedUntil = now + patienceMillis<<doubles
	q.watch(consumer.pausedUntil)
	q.relist(consumer)
	if consumer.flights.Len() == 0 {
		consumer.Connection.waiting = append(consumer.Connection.waiting, consumer)
	}
}

func (q *Queue) unpause(consumer *Consumer) {
	if consumer.pausedUntil != 0 {
		consumer.pausedUntil = 0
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
