package engine

import "github.com/towline-mq/towline/internal/ordered"

// walk is the job of visiting each entry of a table, which may change meanwhile.
type walk[V any] struct {
	jobs  *jobs
	table *ordered.Table[V]
	visit func(V)

	next uint64
	// again has a walk that is under way start once more when it ends.
	underWay, again bool
}

// firstSteps is how many entries the command itself visits, which is usually all.
const firstSteps = 64

// start has every entry visited that is in the table now and stays there.
func (w *walk[V]) start() {
	if w.underWay {
		w.again = true
		return
	}
	w.underWay = true
	if w.advance(firstSteps) {
		w.jobs.add(w)
	}
}

func (w *walk[V]) advance(limit int) (more bool) {
	for ; limit > 0 && w.underWay; limit-- {
		key, value, found := w.table.Seek(w.next)
		if found {
			w.jobs.meter.spend(1)
			w.next = key + 1
			w.visit(value)
		} else {
			w.next = 0
			w.underWay = w.again
			w.again = false
		}
	}
	return w.underWay
}
