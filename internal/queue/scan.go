package queue

import (
	"slices"

	"github.com/towline-mq/towline/internal/filter"
)

const (
	// A Scan holds at most so many messages and lagging views, and ends after about so many units of work.
	scanMessages       = 2048
	scarceScanMessages = 4 * pageSlots
	scanViews          = 256
	scanWork           = 1 << 17
	// arrivalWork is the most that Add spends on selectors. It leaves a dearer message to a Scan.
	arrivalWork = 2048
)

// Scan is one slice of selectors' pass over messages that they have not seen.
// It needs the messages' properties, which may be on disk, so it is evaluated
// away from the queue and handed back.
type Scan struct {
	Messages []Scanned

	members []scanMember
	to      uint64
	// tail says that the members are the indexed views.
	tail bool
	// recount says that the messages have returned: see recounting. The first taken of them are taken in.
	recount bool
	taken   int

	// next is the index of the message after the last that was evaluated.
	next int
	// results is in the order of the blocks, which are runs of pageSlots messages.
	results []scanResult
	work    int
}

// Scanned is a message that a Scan needs.
type Scanned struct {
	Position   uint64
	Origin     *Origin
	Deliveries uint32
}

func (q *Queue) scanned(position uint64, each entry) Scanned {
	return Scanned{position, q.past.originOf(position), q.past.historyOf(position, each).deliveries}
}

// scanMember is a view as it was when the Scan began.
type scanMember struct {
	view           *view
	seen, setbacks uint64
	// result is one more than the index of its latest result, or 0.
	result int
}

func (m *scanMember) isCurrent() bool { return m.setbacks == m.view.setbacks }

// scanResult has a bit for each message of a block.
type scanResult struct {
	block, member    int32
	selected, failed uint64
}

// Evaluate runs the scan's selectors on one of its messages, which must come in order.
// It touches nothing of the queue, so any goroutine may call it.
func (s *Scan) Evaluate(position uint64, source filter.Source) {
	for s.Messages[s.next].Position != position {
		s.next++
	}
	block, bit := int32(s.next/pageSlots), uint64(1)<<(s.next%pageSlots)
	s.next++
	for index := range s.members {
		member := &s.members[index]
		if position <= member.seen {
			continue
		}
		result, units := member.view.selector.Weigh(source, filter.Unlimited)
		s.work += units
		if result == filter.NoMatch {
			continue
		}
		if member.result == 0 || s.results[member.result-1].block != block {
			s.results = append(s.results, scanResult{block: block, member: int32(index)})
			member.result = len(s.results)
		}
		if result == filter.Match {
			s.results[member.result-1].selected |= bit
		} else {
			s.results[member.result-1].failed |= bit
		}
	}
}

// Work returns the units that Evaluate has taken.
func (s *Scan) Work() int { return s.work }

// IsSpent reports whether the scan should stop, so that other queues' scans get their turns.
func (s *Scan) IsSpent() bool { return s.work >= scanWork }

// StopBefore ends the scan at one of its messages. A later one starts with it.
func (s *Scan) StopBefore(position uint64) { s.to = position - 1 }

// PostponeScans has NeedsScan report no work until a time.
func (q *Queue) PostponeScans(until int64) { q.scansResumeAt = until }

// WantsSource reports whether Add would use a message's properties.
func (q *Queue) WantsSource() bool { return len(q.indexed) > 0 }

// NeedsScan reports whether NextScan has work.
func (q *Queue) NeedsScan() bool {
	return !q.scanning && q.scansResumeAt == 0 && (len(q.lagging) > 0 || q.evaluated < q.last || q.recounted.Len() > 0)
}

// evaluateArrival shows the newest message to the indexed views.
func (q *Queue) evaluateArrival(position uint64, source filter.Source) {
	var failures uint64
	units := q.index.Match(source, arrivalWork, func(each *view, result filter.Result) {
		if result == filter.Match {
			q.matched = append(q.matched, each)
		} else {
			failures++
		}
	})
	q.spend(min(units, arrivalWork))
	if units > arrivalWork {
		q.evaluated = position - 1
	} else {
		q.failures += failures
		q.noteArrival(position)
	}
	clear(q.matched)
	q.matched = q.matched[:0]
}

func (q *Queue) noteArrival(position uint64) {
	if len(q.matched) == 0 {
		return
	}
	holder, slot := q.slotFor(position)
	for _, each := range q.matched {
		q.noteSelected(each, holder, 1<<slot)
	}
}

// NextScan returns the next slice of work, which must be given to FinishScan
// before there is another. The indexed views and the lagging ones take turns.
func (q *Queue) NextScan() *Scan {
	if q.recounted.Len() > 0 {
		q.scanning = true
		return q.nextRecount()
	}
	scan := &Scan{tail: q.evaluated < q.last && (len(q.lagging) == 0 || !q.scannedTail)}
	q.scanning, q.scannedTail = true, scan.tail
	if scan.tail {
		scan.to = q.last
		q.glance(len(q.indexed))
		scan.members = make([]scanMember, len(q.indexed))
		for index, each := range q.indexed {
			scan.members[index] = scanMember{view: each, seen: q.evaluated, setbacks: each.setbacks}
		}
		q.listMessages(scan, q.evaluated)
		return scan
	}
	scan.to = q.evaluated
	from := q.lagging[0].cursor
	q.enrol(scan, from, from)
	q.listMessages(scan, from)
	if len(scan.Messages) > 0 && q.pressure < Scarce {
		// Views that are a little ahead come along, and from then on share each read.
		q.enrol(scan, from, scan.to)
	}
	q.closingIn = len(scan.members) > 0 && scan.to == q.evaluated
	return scan
}

// enrol moves into a scan those of the first lagging views whose cursors are in a range.
func (q *Queue) enrol(scan *Scan, from, to uint64) {
	count := min(len(q.lagging), scanViews-len(scan.members))
	q.glance(count)
	start := len(scan.members)
	// Those that stay move up to the rest of the list.
	gap := count
	for index := count - 1; index >= 0; index-- {
		each := q.lagging[index]
		switch {
		case each.dropped || !q.mayScan(each):
			each.scheduled = false
			q.somePaused = q.somePaused || !each.dropped
		case from <= each.cursor && each.cursor <= to:
			scan.members = append(scan.members, scanMember{view: each, seen: each.cursor, setbacks: each.setbacks})
		default:
			gap--
			q.lagging[gap] = each
		}
	}
	slices.Reverse(scan.members[start:])
	clear(q.lagging[:gap])
	q.lagging = q.lagging[gap:]
	if len(q.lagging) == 0 {
		q.lagging = nil
	}
}

// listMessages gives a scan the messages after a position, and ends it early if they are too many.
func (q *Queue) listMessages(scan *Scan, after uint64) {
	if len(scan.members) == 0 {
		return
	}
	limit := min(max(scanWork/len(scan.members), 16), scanMessages)
	if q.pressure == Scarce {
		limit = min(limit, scarceScanMessages)
	}
	scan.Messages = make([]Scanned, 0, min(limit, q.entries.Len()))
	for position, each := range q.entries.From(after + 1) {
		if position > scan.to {
			break
		}
		if len(scan.Messages) == limit {
			scan.to = position - 1
			break
		}
		scan.Messages = append(scan.Messages, q.scanned(position, each))
	}
	q.spend(len(scan.Messages))
}
