package queue

import (
	"slices"

	"github.com/towline-mq/towline/internal/filter"
)

// A Scan holds at most this many messages, and about this many evaluations.
const (
	scanMessages    = 2048
	scanEvaluations = 1 << 16
)

// Scan is one slice of selectors' pass over messages that they have not seen.
// It needs the messages' properties, which may be on disk, so it is evaluated
// away from the queue and handed back.
type Scan struct {
	Messages []Scanned

	views     []*view
	selectors []*filter.Filter
	to        uint64
	tail      bool
	results   []scanResult
}

// Scanned is a message that a Scan needs.
type Scanned struct {
	Position uint64
	Origin   *Origin
}

type scanResult struct {
	view     *view
	position uint64
	result   filter.Result
}

// Evaluate runs the scan's selectors on one of its messages. It touches
// nothing of the queue, so any goroutine may call it.
func (s *Scan) Evaluate(position uint64, source filter.Source) {
	for index, selector := range s.selectors {
		if result := selector.Evaluate(source); result != filter.NoMatch {
			s.results = append(s.results, scanResult{s.views[index], position, result})
		}
	}
}

// StopBefore ends the scan at a message that cannot be read for now. A later one starts with it.
func (s *Scan) StopBefore(position uint64) { s.to = position - 1 }

// PostponeScans has NeedsScan report no work until a time.
func (q *Queue) PostponeScans(until int64) { q.scansResumeAt = until }

// WantsSource reports whether Add would use a message's properties.
func (q *Queue) WantsSource() bool { return len(q.indexed) > 0 }

// NeedsScan reports whether NextScan has work.
func (q *Queue) NeedsScan() bool {
	return !q.scanning && q.scansResumeAt == 0 && (len(q.lagging) > 0 || q.evaluated < q.last)
}

// NextScan returns the next slice of work, which must be given to FinishScan
// before there is another. The indexed views and the lagging ones take turns.
func (q *Queue) NextScan() *Scan {
	scan := &Scan{tail: q.evaluated < q.last && (len(q.lagging) == 0 || !q.scannedTail)}
	q.scanning, q.scannedTail = true, scan.tail
	from := q.evaluated
	if scan.tail {
		scan.views, scan.to = slices.Clone(q.indexed), q.last
	} else {
		from, scan.to = q.lagging[0].cursor, q.evaluated
		for _, each := range q.lagging {
			if each.cursor == from {
				scan.views = append(scan.views, each)
			}
		}
	}
	if len(scan.views) == 0 {
		return scan
	}
	defer func() { q.closingIn = !scan.tail && scan.to == q.evaluated }()
	for _, each := range scan.views {
		scan.selectors = append(scan.selectors, each.selector)
	}
	limit := min(max(scanEvaluations/len(scan.views), 16), scanMessages)
	scan.Messages = make([]Scanned, 0, min(limit, q.entries.Len()))
	for position, each := range q.entries.From(from + 1) {
		if position > scan.to {
			break
		}
		if len(scan.Messages) == limit {
			scan.to = position - 1
			break
		}
		scan.Messages = append(scan.Messages, Scanned{position, q.deliveryOf(position, each, q.detailOf(position, each)).Origin})
	}
	return scan
}

// FinishScan takes in an evaluated Scan.
func (q *Queue) FinishScan(scan *Scan) {
	q.scanning, q.closingIn = false, false
	for _, each := range scan.results {
		q.noteResult(each.view, each.position, each.result)
	}
	if scan.tail {
		q.evaluated = scan.to
	} else {
		for _, each := range scan.views {
			each.cursor = scan.to
		}
		if len(q.lagging) > 1 {
			q.lagging = append(q.lagging[1:], q.lagging[0])
		}
	}
	q.promote()
	q.wakeBrowsers()
	q.reofferScanned(scan.Messages)
}

// promote moves into the index the lagging views that have seen all that it has.
func (q *Queue) promote() {
	if q.scanning {
		return
	}
	q.lagging = slices.DeleteFunc(q.lagging, func(each *view) bool {
		if next, _, found := q.entries.Seek(each.cursor + 1); found && next <= q.evaluated {
			return false
		}
		each.indexed = true
		q.index.Add(each, each.selector)
		q.indexed = append(q.indexed, each)
		return true
	})
}
