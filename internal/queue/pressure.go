package queue

// Pressure says how short the memory for selectors' results is, over all queues.
type Pressure uint8

// A view that may not scan is paused. Its consumers go on with the results that it has,
// and it resumes as their messages leave.
const (
	// Ample lets every view scan.
	Ample Pressure = iota
	// Short lets those scan that have a consumer with credit.
	Short
	// Scarce lets those scan that have few results.
	Scarce
)

const (
	// fewPages is how many pages a view may have results in and still scan, whatever the pressure.
	fewPages = 4
	// KeptPages is what such a view has after a scan. Trimming below it would undo each scan.
	KeptPages = fewPages + scarceScanMessages/pageSlots + 1
)

// SetPressure tells the queue how short memory is.
func (q *Queue) SetPressure(pressure Pressure) {
	eased := pressure < q.pressure
	q.pressure = pressure
	if eased && q.somePaused {
		q.somePaused = false
		q.glance(len(q.views))
		for _, each := range q.views {
			q.schedule(each)
		}
	}
}

// AwaitsMemory reports whether a lower pressure might let a selector go on.
func (q *Queue) AwaitsMemory() bool { return q.somePaused }

// ResultMemory returns the bytes that selectors' results take.
func (q *Queue) ResultMemory() int64 { return q.resultBytes }

// FilterMemory returns the bytes that the selectors take apart from their results.
func (q *Queue) FilterMemory() int64 { return q.filterBytes + q.index.Memory() }

func (q *Queue) mayScan(each *view) bool {
	return q.pressure == Ample || each.pages.Len() < fewPages || (q.pressure == Short && each.front != nil)
}

// schedule gives a paused view a turn at scanning, if it may have one.
func (q *Queue) schedule(each *view) {
	switch {
	case !each.isPaused():
	case q.mayScan(each):
		each.scheduled = true
		q.lagging = append(q.lagging, each)
	default:
		q.somePaused = true
	}
}

// TrimResults cuts each view's results down to the first keep pages, in about limit
// units of work. If it reports more, the next call goes on from there.
func (q *Queue) TrimResults(keep, limit int) (more bool) {
	q.workLeft = limit
	if q.dismantleViews() {
		return true
	}
	for q.trimmed < len(q.views) {
		if !q.mayWork() {
			return true
		}
		if next := q.views[q.trimmed]; next.pages.Len() > keep {
			q.forgetLastPage(next)
		} else {
			q.spend(1)
			q.trimmed++
		}
	}
	q.trimmed = 0
	return false
}

// MostPages returns a bound on how many pages one view has results in.
func (q *Queue) MostPages() int { return q.pages.Len() }

// renewView gives a browser that has passed all the results of a paused view one of its
// own, which starts there. A browser takes nothing, so the results would never leave.
func (q *Queue) renewView(browser *Consumer) {
	passed := browser.view
	browser.view = q.addView(passed.selector, passed.cursor)
	browser.view.users = 1
	q.releaseView(passed)
}
