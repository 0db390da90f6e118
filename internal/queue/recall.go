package queue

import "github.com/towline-mq/towline/internal/ordered"

// Recall returns a detached consumer's unsettled messages in slices, apart from those that a
// transaction holds. The queue is suspended from its beginning to its end.
type Recall struct {
	consumer *Consumer
	// from is the next position, or 0 before the first slice.
	from uint64
	// alone says that the consumer had one message at the first slice.
	alone bool
}

// BeginRecall must be followed by calls of Advance until that reports no more, or by Abandon.
func (q *Queue) BeginRecall(consumer *Consumer) *Recall {
	q.Suspend()
	return &Recall{consumer: consumer}
}

// Advance does about limit units of work. The outcome is Unseen, Interrupted, Lost or LostAlone.
func (r *Recall) Advance(outcome Outcome, now int64, limit int) (more bool) {
	consumer, q := r.consumer, r.consumer.queue
	if r.from == 0 {
		r.alone = consumer.flights.Len() == 1
	}
	q.workLeft = max(limit, 1)
	q.unmarking = make([]uint64, 0, min(consumer.flights.Len(), limit/recallWork+1))
	position, current, more := consumer.flights.Seek(r.from)
	for ; more && q.mayWork(); position, current, more = consumer.flights.Seek(r.from) {
		r.from = position + 1
		q.spend(recallWork)
		if !current.has(flightEnlisted) {
			q.end(consumer, position, r.outcomeOf(position, current, outcome), now)
		}
	}
	for _, position := range q.unmarking {
		q.host.Unmark(position)
	}
	q.unmarking = nil
	if !more {
		q.Proceed()
	}
	return more
}

func (r *Recall) outcomeOf(position uint64, current flight, outcome Outcome) Outcome {
	consumer := r.consumer
	reached := current.number() <= consumer.reachedTo
	switch {
	case consumer.Presettled && reached:
		return Accept
	case consumer.Presettled:
		return Unseen
	case current.has(flightRolledBack) && (outcome == Unseen || current.has(flightReplayed)):
		return Fail
	case current.has(flightReplayed):
		return replayed
	case outcome == Unseen && reached && consumer.queue.countsAtEnd(consumer, position, current):
		return Interrupted
	case outcome == Lost && current.has(flightIsolated) && r.alone && consumer.Connection.doubtfulAtLoss == 1:
		return LostAlone
	default:
		return outcome
	}
}

// countsAtEnd reports whether a delivery that a client leaves unsettled, and may
// have seen, adds to the message's count. Each is marked redelivered. Beyond that
// the count stays where the message was very likely only prefetched, since a
// client may itself give up on a message by its count.
func (q *Queue) countsAtEnd(consumer *Consumer, position uint64, current flight) bool {
	switch counts := q.historyAt(position); {
	case counts.deliveries == 0:
		return true
	case counts.failedAt == uint32(consumer.serial):
		// A client that closes fails what it has seen, and gets that again before its link has ended.
		return false
	default:
		// A client that settles as it goes has seen at most the next one.
		return consumer.acceptedTo == 0 || current.number() <= consumer.acceptedTo+1
	}
}

// unmark comes after a message's count. A slice of a recall logs all its counts first, so that its messages share one record of this.
func (q *Queue) unmark(position uint64) {
	if q.unmarking == nil {
		q.host.Unmark(position)
	} else {
		q.unmarking = append(q.unmarking, position)
	}
}

// Abandon ends a recall from a queue that is being deleted, and forgets the consumer's deliveries.
func (r *Recall) Abandon() {
	q := r.consumer.queue
	q.Forget(r.consumer)
	q.Proceed()
}

// Forget drops all of a consumer's deliveries, in a queue that is being deleted.
func (q *Queue) Forget(consumer *Consumer) {
	if !consumer.Presettled {
		consumer.Connection.unsettled -= consumer.flights.Len()
		consumer.Connection.doubtful -= consumer.doubtful
	}
	consumer.flights, consumer.doubtful = ordered.Table[flight]{}, 0
	consumer.enlisted = 0
	q.noteChange(consumer)
	q.endIsolation(consumer)
}
