package queue

// A message is delivered only once its mark is stored. So that a consumer which
// streams through a backlog never waits for that, the messages ahead of it are
// marked early. A crash flags those as redelivered, so the lead is earned: it
// is a share of what the consumer has had, and a short-lived one gets none.
const (
	leadFrom  = 1024
	leadShare = 4
	maxLead   = 8192
)

// lead is the run of messages that are marked ahead of their delivery.
type lead struct {
	wanted, count int64
	to            uint64
	// filling is set while a top-up takes several slices.
	filling bool
}

// noteDelivery keeps the lead's account.
func (l *lead) noteDelivery(consumer *Consumer, position uint64) {
	if position <= l.to && l.count > 0 {
		l.count--
	}
	if consumer.delivered >= leadFrom && !consumer.Presettled {
		l.wanted = int64(min(consumer.delivered/leadShare, maxLead))
	}
}

// markAhead tops the lead up once it is half used.
func (q *Queue) markAhead() (more bool) {
	if q.waiting() == 0 {
		q.lead.count, q.lead.to = 0, q.last
	}
	due := q.lead.filling || q.lead.count <= q.lead.wanted/2
	q.lead.filling = false
	if !due || q.lead.wanted == 0 {
		return false
	}
	for position, each := range q.entries.From(q.lead.to + 1) {
		if q.lead.count >= q.lead.wanted {
			break
		}
		if !q.mayWork() {
			q.lead.filling = true
			break
		}
		q.spend(1)
		q.lead.to = position
		if each.state() == ready || each.state() == blocked {
			q.lead.count++
			if each.has(flagDurable) && !each.has(flagMarked) {
				q.host.Mark(position)
			}
		}
	}
	return q.lead.filling
}

// SpareCredit returns how many more messages would probably go out soon.
func (q *Queue) SpareCredit() int64 {
	if q.paused {
		return 0
	}
	return q.credit + q.lead.wanted - q.counts[ready] - q.counts[blocked]
}

// SetMark records whether a message may have been delivered more often than
// its count says.
func (q *Queue) SetMark(position uint64, marked bool) {
	if !marked && q.finals.Len() > 0 {
		q.finals.Delete(position)
	}
	if target := q.entries.Ref(position); target != nil && target.has(flagMarked) != marked {
		target.flags ^= flagMarked
		if marked {
			q.marks++
		} else {
			q.marks--
		}
	}
}

// SetFinalMark records that a message may have been delivered pre-settled. It
// can still be given back, which clears the mark. If the run ends first it must
// be removed, since a pre-settled message comes at most once.
func (q *Queue) SetFinalMark(position uint64) {
	if _, found := q.entries.Get(position); found {
		q.finals.Put(position, struct{}{})
	}
}

// FinalMarks returns the messages that have a final mark.
func (q *Queue) FinalMarks() []uint64 { return appendKeys(nil, &q.finals) }

// ResolveMarks clears every mark. After a crash each counts as a delivery,
// though not as a failure.
func (q *Queue) ResolveMarks(crashed bool) {
	for from := uint64(0); q.marks > 0; {
		from = q.nextMarked(from)
		q.SetMark(from, false)
		if crashed {
			counts := q.historyAt(from)
			counts.deliveries++
			q.setHistory(from, counts)
		}
	}
}

// nextMarked returns the first marked message at or after a position, or 0.
func (q *Queue) nextMarked(from uint64) (marked uint64) {
	passed := 0
	for position, each := range q.entries.From(from) {
		if each.has(flagMarked) {
			marked = position
			break
		}
		passed++
	}
	q.spend(1 + passed/entriesPerUnit)
	return marked
}

// Successor returns the durable, unmarked message that follows an acknowledged
// one in its ordering group, or 0. Marking it along with the acknowledgement
// saves the group a sync for each message.
func (q *Queue) Successor(position uint64) uint64 {
	if len(q.orderings) == 0 || q.credit == 0 || q.paused {
		return 0
	}
	extra, _ := q.details.Get(position)
	if extra.ordering == nil {
		return 0
	}
	head := q.head(extra.ordering)
	if next, found := q.entries.Get(head); found && next.state() == blocked && next.has(flagDurable) && !next.has(flagMarked) {
		return head
	}
	return 0
}
