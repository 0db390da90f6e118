package queue

import "math/bits"

// FinishScan begins to take in an evaluated Scan, in about limit units of work. Dispatch does the rest.
func (q *Queue) FinishScan(scan *Scan, limit int) {
	q.intake, q.workLeft = scan, limit
	q.takeIn()
}

// maintainViews does the views' share of Dispatch.
func (q *Queue) maintainViews() (more bool) {
	more = q.intake != nil && q.takeIn()
	return q.dismantleViews() || more
}

// takeIn records the results of the finished Scan, and only then moves its views on.
func (q *Queue) takeIn() (more bool) {
	scan := q.intake
	if scan.recount {
		return q.takeInRecount(scan)
	}
	for len(scan.results) > 0 {
		if !q.mayWork() {
			return true
		}
		q.takeInBlock(scan)
	}
	for !scan.tail && len(scan.members) > 0 {
		if !q.mayWork() {
			return true
		}
		q.moveOn(&scan.members[0], scan.to)
		scan.members = scan.members[1:]
	}
	if scan.tail {
		q.evaluated = scan.to
	}
	q.intake, q.scanning, q.closingIn = nil, false, false
	q.wakeBrowsers()
	if q.buckets != nil {
		q.spend(len(scan.Messages))
		q.reofferScanned(scan.Messages)
	}
	return false
}

func (q *Queue) moveOn(member *scanMember, to uint64) {
	q.spend(1)
	each := member.view
	each.scheduled = false
	if member.isCurrent() {
		each.cursor = max(each.cursor, to)
		q.promoteOrSchedule(each)
	} else {
		q.schedule(each)
	}
}

// stretch is some of a block's messages that lie in one page as they do in the block.
type stretch struct {
	page *page
	// messages has their bits in the block, and shift is what takes those to their bits in the page.
	messages uint64
	shift    int
}

// takeInBlock records some of the results for the first block that has any left.
func (q *Queue) takeInBlock(scan *Scan) {
	block := scan.results[0].block
	messages := scan.Messages[block*pageSlots:]
	count := 0
	var selected uint64
	for count < min(len(scan.results), scanViews) && scan.results[count].block == block {
		selected |= scan.results[count].selected
		count++
	}
	var buffer [pageSlots]stretch
	stretches := q.appendStretches(buffer[:0], messages, selected)
	for _, result := range scan.results[:count] {
		q.spend(1)
		if member := &scan.members[result.member]; member.isCurrent() {
			q.noteResult(member.view, result, messages, stretches)
		}
	}
	scan.results = scan.results[count:]
	for index, each := range stretches {
		for left := each.messages; left != 0; left &= left - 1 {
			q.reofferSelected(messages[bits.TrailingZeros64(left)].Position)
		}
		if index == len(stretches)-1 || stretches[index+1].page != each.page {
			q.trimPage(each.page)
		}
	}
}

// appendStretches gives slots to the selected messages of a block that are still in the queue.
func (q *Queue) appendStretches(stretches []stretch, messages []Scanned, selected uint64) []stretch {
	q.spend(bits.OnesCount64(selected) / 2)
	for ; selected != 0; selected &= selected - 1 {
		index := bits.TrailingZeros64(selected)
		if _, found := q.entries.Get(messages[index].Position); !found {
			continue
		}
		holder, slot := q.slotFor(messages[index].Position)
		last := len(stretches) - 1
		if last >= 0 && stretches[last].page == holder && stretches[last].shift == slot-index {
			stretches[last].messages |= 1 << index
		} else {
			stretches = append(stretches, stretch{page: holder, messages: 1 << index, shift: slot - index})
		}
	}
	return stretches
}

func (q *Queue) noteResult(owner *view, result scanResult, messages []Scanned, stretches []stretch) {
	for failed := result.failed; failed != 0; failed &= failed - 1 {
		if messages[bits.TrailingZeros64(failed)].Position > owner.countedTo {
			q.failures++
		}
	}
	q.glance(len(stretches))
	for _, each := range stretches {
		if selected := result.selected & each.messages; selected != 0 {
			q.noteSelected(owner, each.page, bits.RotateLeft64(selected, each.shift))
		}
	}
}
