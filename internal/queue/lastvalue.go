package queue

import "github.com/towline-mq/towline/internal/ordered"

// LastValueKey is the digest of a property's name and value.
type LastValueKey [16]byte

// LastValue is a message's place among those with its key in a last-value queue. It is zero for a message with no key.
type LastValue struct {
	Key LastValueKey
	// From is when it became the key's value: as it arrived, or at its time if it is Scheduled. It is never 0.
	From      int64
	Scheduled bool
}

// IsSet reports whether the message has a key.
func (v *LastValue) IsSet() bool { return v.From != 0 }

// lastValues finds the messages that newer ones replace. A queue has one only while some message has a key.
//
// Whether a message is in flight is not logged, so applying a record replaces nothing. It only lists the
// older message for review, and Dispatch has the removal of one that is waiting logged. A restart lists
// it again, and so completes a replacement that a crash interrupted.
type lastValues struct {
	byPosition ordered.Table[LastValue]
	// newest has the position of each key's value. A key is missing once that has left, though older ones are in flight.
	newest map[LastValueKey]uint64
	// peak is the most keys that newest has had, since a map never shrinks.
	peak int
	// review has the messages that may be stale, or missing from newest.
	review ordered.Set
}

const (
	lastValuesBytes = 512
	// newestBytes is a key's share of the map just after that has doubled, and lastValueBytes a message's of the table.
	newestBytes    = 60
	lastValueBytes = 38
	// The map is made afresh once it has this many keys or fewer, if it has had many times as many.
	rebuiltKeys = 1024
)

func (l *lastValues) memory() int64 {
	if l == nil {
		return 0
	}
	return lastValuesBytes + l.byPosition.Memory() + l.byPosition.Spare() + int64(l.peak)*newestBytes + l.review.Memory() + l.review.Spare()
}

func (l *lastValues) add(position uint64, value LastValue) {
	l.byPosition.Put(position, value)
	if value.Scheduled {
		l.review.Put(position, struct{}{})
	} else {
		l.contest(position, value)
	}
}

// contest makes a message its key's value, unless a newer one is. The loser is listed for review.
func (l *lastValues) contest(position uint64, value LastValue) {
	rival, found := l.newest[value.Key]
	if found && l.isNewer(rival, position) {
		l.review.Put(position, struct{}{})
		return
	}
	if found && rival != position {
		l.review.Put(rival, struct{}{})
	}
	l.newest[value.Key] = position
	l.peak = max(l.peak, len(l.newest))
}

// isNewer goes by time only for a scheduled message, so that a clock that is set back changes no other order.
func (l *lastValues) isNewer(position, than uint64) bool {
	first, _ := l.byPosition.Get(position)
	second, _ := l.byPosition.Get(than)
	if (first.Scheduled || second.Scheduled) && first.From != second.From {
		return first.From > second.From
	}
	return position > than
}

func (l *lastValues) remove(position uint64) {
	value, found := l.byPosition.Delete(position)
	if !found {
		return
	}
	l.review.Delete(position)
	if l.newest[value.Key] == position {
		delete(l.newest, value.Key)
	}
	if count := len(l.newest); count <= rebuiltKeys && l.peak > 4*count+rebuiltKeys {
		smaller := make(map[LastValueKey]uint64, count)
		for key, newest := range l.newest {
			smaller[key] = newest
		}
		l.newest, l.peak = smaller, count
	}
}

// noteWaiting follows a message's return, and the end of its delay or its hold.
func (l *lastValues) noteWaiting(position uint64) {
	if l == nil {
		return
	}
	if _, found := l.byPosition.Get(position); found {
		l.review.Put(position, struct{}{})
	}
}

func (q *Queue) addLastValue(position uint64, value LastValue) {
	if q.lastValues == nil {
		q.lastValues = &lastValues{newest: map[LastValueKey]uint64{}}
	}
	q.lastValues.add(position, value)
}

func (q *Queue) forgetLastValue(position uint64) {
	q.lastValues.remove(position)
	if q.lastValues.byPosition.Len() == 0 {
		q.lastValues = nil
	}
}

// replaceStale asks for the removal of the waiting messages whose keys have newer values.
func (q *Queue) replaceStale(now int64) (more bool) {
	l := q.lastValues
	for l.review.Len() > 0 {
		if !q.mayWork() {
			return true
		}
		q.spend(2)
		position, _ := l.review.First()
		value, _ := l.byPosition.Get(position)
		if q.isReplaceable(position) && (!value.Scheduled || q.isDue(position, value, now)) {
			l.contest(position, value)
			if l.newest[value.Key] != position && q.policy.LastValueKey != "" {
				q.expel(position, Replaced)
			}
		}
		l.review.Delete(position)
	}
	return false
}

// isDue reports whether a scheduled message's time has come. It may be delayed again by now, for a retry.
func (q *Queue) isDue(position uint64, value LastValue, now int64) bool {
	each, _ := q.entries.Get(position)
	return each.state() != delayed || value.From <= now
}

// isReplaceable leaves out the head of a held group, which waits for an operator.
func (q *Queue) isReplaceable(position uint64) bool {
	each, _ := q.entries.Get(position)
	return each.state().waiting() && each.state() != held
}

// Replaces returns the size of the waiting message that a new one with a key would replace, if there is one.
func (q *Queue) Replaces(key LastValueKey) (size int64, found bool) {
	if q.lastValues == nil {
		return 0, false
	}
	position, found := q.lastValues.newest[key]
	if !found || !q.isReplaceable(position) {
		return 0, false
	}
	each, _ := q.entries.Get(position)
	return sizeOf(each, q.detailOf(position, each)), true
}
