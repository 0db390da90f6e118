package queue

import "github.com/towline-mq/towline/internal/ordered"

// recounting has selectors that read the delivery count look again at each message that returns. That
// takes a Scan, and nothing is delivered meanwhile, so the message keeps its place for every consumer.
type recounting struct {
	// countingViews counts the views with such a selector.
	countingViews int
	recounted     ordered.Set
}

// noteRecounted follows the return of a message that has a count.
func (q *Queue) noteRecounted(position uint64) {
	if q.countingViews > 0 {
		q.recounted.Put(position, struct{}{})
	}
}

// awaitsRecount is false while bodies cannot be read, which may last.
func (q *Queue) awaitsRecount() bool { return q.recounted.Len() > 0 && q.scansResumeAt == 0 }

// nextRecount returns a Scan of at most one block.
func (q *Queue) nextRecount() *Scan {
	scan := &Scan{recount: true}
	q.glance(len(q.views))
	for _, each := range q.views {
		if each.selector.ReadsCount() {
			scan.members = append(scan.members, scanMember{view: each})
		}
	}
	for range pageSlots {
		position, _, found := q.recounted.Seek(scan.to + 1)
		if !found {
			break
		}
		q.spend(1)
		scan.to = position
		if each, present := q.entries.Get(position); present {
			scan.Messages = append(scan.Messages, q.scanned(position, each))
		} else {
			q.recounted.Delete(position)
		}
	}
	return scan
}

// takeInRecount replaces what the views had made of the messages, as far as they have seen.
func (q *Queue) takeInRecount(scan *Scan) (more bool) {
	for ; scan.taken < len(scan.Messages) && scan.Messages[scan.taken].Position <= scan.to; scan.taken++ {
		if !q.mayWork() {
			return true
		}
		position := scan.Messages[scan.taken].Position
		q.recounted.Delete(position)
		if _, present := q.entries.Get(position); !present {
			continue
		}
		q.spend(reofferWork + len(scan.results))
		q.forgetResults(position, true)
		for _, result := range scan.results {
			owner := scan.members[result.member].view
			if result.selected>>scan.taken&1 != 0 && !owner.dropped && position <= q.seenBy(owner) {
				holder, slot := q.slotFor(position)
				q.noteSelected(owner, holder, 1<<slot)
			}
		}
		q.reoffer(position)
	}
	q.recounted.Trim()
	q.intake, q.scanning = nil, false
	return false
}
