package queue

// browsing is a pass over the browsers, which may take several calls of Dispatch.
type browsing struct {
	next int // the index of the browser whose turn it is
	left int // how many are still to be looked at
	// last is the queue's last position when left was set.
	last uint64
}

// wakeBrowsers has every browser looked at again.
func (q *Queue) wakeBrowsers() { q.browsing.left, q.browsing.last = len(q.browsers), q.last }

// serveBrowsers goes round the browsers until each has had all that it can take.
func (q *Queue) serveBrowsers(now int64) (more bool) {
	pass := &q.browsing
	if pass.left == 0 || pass.last != q.last {
		q.wakeBrowsers()
	}
	for pass.left > 0 && q.mayWork() {
		pass.next = (pass.next + 1) % len(q.browsers)
		pass.left--
		q.spend(1)
		if q.browse(q.browsers[pass.next], now) {
			q.wakeBrowsers()
		}
	}
	return pass.left > 0
}

// browse shows a browser the waiting messages by priority and position. It
// leaves out those that are in flight, delayed or expired.
func (q *Queue) browse(browser *Consumer, now int64) (more bool) {
	seen := q.seenBy(browser.view)
	for priority := priorityCount - 1; priority >= 0 && browser.hasRoom(); priority-- {
		if q.priorities[priority] == 0 {
			continue
		}
		cursor := &browser.cursors[priority]
		for position, each := range q.entries.From(*cursor) {
			if position > seen || !browser.hasRoom() {
				break
			}
			*cursor = position + 1
			q.spend(1)
			if int(each.priority()) == priority && each.state().waiting() && each.state() != delayed && q.selects(browser.view, position) {
				q.show(browser, position, each, now)
			}
			if !q.mayWork() {
				return true
			}
		}
	}
	if browser.hasRoom() && browser.view.isPaused() {
		q.renewView(browser)
	}
	return false
}

func (q *Queue) show(browser *Consumer, position uint64, each entry, now int64) {
	extra := q.detailOf(position, each)
	if extra.expires != 0 && extra.expires <= now {
		return
	}
	delivery := q.deliveryOf(position, each, extra)
	browser.delivered++
	browser.cost += Cost(delivery.Size)
	q.spend(deliveryWork - 1)
	q.host.Deliver(browser, delivery)
}
