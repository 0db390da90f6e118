package engine

import (
	"math"

	"github.com/towline-mq/towline/internal/store"
)

// uniqueNumber is set in each number that its origin gives to no other message, whatever the destination.
// The first release numbers each series apart, and never reaches it.
const uniqueNumber = 1 << 62

// shortSeries is how many messages a series numbers with none set aside for later ones.
const shortSeries = 8

// numberRun is the numbers that are set aside for one series.
type numberRun struct {
	next, left uint64
	// given counts the series' messages.
	given uint64
}

// numbering numbers the messages that start at this broker.
//
// A series' numbers rise, also from one run to the next and after the series has been removed. They come
// from one counter, in runs. A run is as long as the series so far, so that a long series is few spans. A short one, or
// one that has the counter to itself, takes only what it uses, so that many together are few spans too.
type numbering struct {
	store *store.Store
	ids   *idSource
	// next is the counter. Without its flag it stays below the ids, so a fresh id is above all earlier numbers.
	next uint64
}

// take numbers at least one of so many messages, consecutively.
func (n *numbering) take(run *numberRun, wanted uint64) (first, count uint64) {
	if run.left == 0 {
		n.renew(run, wanted)
	}
	first, count = run.next, min(wanted, run.left)
	run.next += count
	run.left -= count
	run.given += count
	return first, count
}

func (n *numbering) renew(run *numberRun, wanted uint64) {
	if n.store.Allows(store.Format2) != nil {
		// A member of the first release may lead next, and its numbers must be higher. Each numbered message takes an id too.
		run.next = n.ids.next()
		run.left = math.MaxUint64
		return
	}
	if n.next == 0 {
		n.next = uniqueNumber | n.ids.next()
	}
	run.left = wanted
	if run.given >= shortSeries && run.next != n.next {
		run.left += run.given
	}
	run.next = n.next
	n.next += run.left
	n.ids.reserve(run.left)
}
