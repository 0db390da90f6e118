package queue

import "github.com/towline-mq/towline/internal/ordered"

// past has the histories, due times and origins of a queue's messages. A queue
// has one only while some message has any of those, so its readers take nil.
type past struct {
	histories histories
	dues      ordered.Table[int64]
	origins   origins
	// originBytes is what the shared origins take, apart from those that count as remarks.
	originBytes int64
}

const pastBytes = 288

func (p *past) historyOf(position uint64, each entry) history {
	if p == nil {
		return history{}
	}
	return p.histories.get(position, each.historyCode())
}

func (p *past) dueOf(position uint64) (due int64) {
	if p != nil && p.dues.Len() > 0 {
		due, _ = p.dues.Get(position)
	}
	return due
}

func (p *past) originOf(position uint64) *Origin {
	if p == nil || p.origins.runs.Len() == 0 {
		return nil
	}
	return p.origins.get(position)
}

func (p *past) attemptsOf(position uint64, each entry, extra detail) Attempts {
	if p == nil {
		return Attempts{Remarks: extra.remarks()}
	}
	counts := p.historyOf(position, each)
	return Attempts{
		Deliveries: counts.deliveries, Failures: counts.failures, Releases: counts.releases, Losses: counts.losses,
		Held: counts.held, Due: p.dueOf(position), Remarks: extra.remarks(),
	}
}

func (p *past) memory() int64 {
	if p == nil {
		return 0
	}
	runs := &p.origins.runs
	return pastBytes + p.histories.memory() + p.dues.Memory() + p.dues.Spare() + runs.Memory() + runs.Spare() + p.originBytes
}

func (p *past) snapshot() *past {
	if p == nil {
		return nil
	}
	return &past{histories: p.histories.snapshot(), dues: *p.dues.Snapshot(), origins: p.origins.snapshot()}
}

func (q *Queue) editPast() *past {
	if q.past == nil {
		q.past = new(past)
	}
	return q.past
}

// historyAt returns the history of a message that is there.
func (q *Queue) historyAt(position uint64) history {
	each, _ := q.entries.Get(position)
	return q.past.historyOf(position, each)
}

func (q *Queue) setHistory(position uint64, changed history) {
	target, histories := q.entries.Ref(position), &q.editPast().histories
	histories.remove(position, target.historyCode())
	target.setHistoryCode(histories.add(position, changed))
}

// AttemptsOf returns a message's attempts, which are zero if it is not there.
func (q *Queue) AttemptsOf(position uint64) Attempts {
	each, _ := q.entries.Get(position)
	return q.past.attemptsOf(position, each, q.detailOf(position, each))
}

// replaceAttempts must not change the due time of a message that is delayed.
func (q *Queue) replaceAttempts(position uint64, attempts Attempts) {
	changed := q.historyAt(position)
	changed.deliveries, changed.failures = attempts.Deliveries, attempts.Failures
	changed.releases, changed.losses = attempts.Releases, attempts.Losses
	changed.held = attempts.Held
	changed.blamed = uint16(min(uint32(changed.blamed), attempts.Failures))
	q.setHistory(position, changed)
	if attempts.Due != 0 {
		q.past.dues.Put(position, attempts.Due)
	} else {
		q.past.dues.Delete(position)
	}
	q.replaceRemarks(position, attempts.Remarks)
}

// addPast stores the attempts and the origin of a message whose entry is in place, behind previous.
func (q *Queue) addPast(message *Message, previous uint64) {
	if message.Attempts != (Attempts{}) {
		q.replaceAttempts(message.Position, message.Attempts)
	}
	if message.Origin != nil {
		q.chargeOrigin(q.editPast().origins.add(message.Position, previous, *message.Origin), 1)
	}
}

// forgetPast follows the removal of an entry, from a queue that has a past.
func (q *Queue) forgetPast(position uint64, removed entry) {
	past := q.past
	if removed.state() == delayed {
		q.endDelay(position)
	}
	past.histories.remove(position, removed.historyCode())
	past.dues.Delete(position)
	q.chargeOrigin(past.origins.remove(position), -1)
	if past.histories.empty() && past.dues.Len() == 0 && past.origins.runs.Len() == 0 {
		q.past = nil
	}
}

// chargeOrigin takes nil for none. An origin with a rejection counts as remarks, since consumers can make any number.
func (q *Queue) chargeOrigin(shared *sharedOrigin, sign int64) {
	switch {
	case shared == nil:
	case shared.Rejection.Size() > 0:
		q.chargeRemarks(sign * shared.memory())
	default:
		q.past.originBytes += sign * shared.memory()
	}
}
