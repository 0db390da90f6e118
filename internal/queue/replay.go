package queue

import "math"

// Some clients never give a message back. They keep one that has failed, try it again from their own
// memory, and only report that. So the count rises at each report, and what follows from it, the retry
// delay and max_deliveries, waits until the consumer has gone.

// clockSkewMillis is how long before its time a consumer's word can expire a message.
const clockSkewMillis = 1000

// countReplay counts a failure of a message that stays in flight. It also stays marked, since its consumer may see it again.
func (q *Queue) countReplay(consumer *Consumer, position uint64, now int64) {
	current := consumer.flights.Ref(position)
	current.flags = current.flags&^flightRolledBack | flightReplayed
	consumer.progressAt = now

	before := q.AttemptsOf(position)
	after := before
	after.Deliveries++
	after.Failures++
	q.replaceAttempts(position, after)
	if each, _ := q.entries.Get(position); each.has(flagDurable) {
		q.host.Count(position, before, after)
	}
}

func (q *Queue) isAboutToExpire(position uint64, now int64) bool {
	extra, _ := q.details.Get(position)
	return extra.expires != 0 && extra.expires <= now+clockSkewMillis
}

// noteBlamed says that so many of a message's failures are lost connections, which no client has reported.
func (q *Queue) noteBlamed(position uint64, failures uint32) {
	counts := q.historyAt(position)
	counts.blamed = uint16(min(uint32(counts.blamed)+failures, math.MaxUint16))
	q.setHistory(position, counts)
}
