package openwirefront

import (
	"cmp"
	"slices"
)

// dispatch is a message that a client has, from its MessageDispatch until its acknowledgement takes effect.
type dispatch struct {
	// number is its place among the connection's dispatches, and delivery the gateway's Number.
	number             int64
	position, delivery uint64
	// in is the open transaction that has acknowledged it, or nil.
	in *transaction

	// read says that the application has had it, so that it no longer counts against the prefetch.
	read     bool
	finished bool
	// replayed says that the client has failed with it, and tries again. countedAtRollback says that the
	// last such failure is counted, though the client has not reported it.
	replayed, countedAtRollback bool
	// blameless says that it is marked redelivered, though no attempt has failed.
	blameless bool
	// mayBeKnown says that the client may have had it under the same id.
	mayBeKnown bool
	// ordered says that an ordering group waits for it.
	ordered bool
	// regrouped is that of its label.
	regrouped bool
}

// ledger has a consumer's dispatches in their order. The window follows from the state of each, and never
// from an acknowledgement's count, since several may cover one message.
type ledger struct {
	// all may have finished ones, though not at its start.
	all []dispatch
	// unfinished counts the others, and unread those of them that fill the window.
	unfinished, unread int
	// readTo is a number up to which all are read.
	readTo int64
	// mayBeReordered says that a dispatch has had a higher priority than the one before, since the ledger was last empty.
	mayBeReordered bool
	lastPriority   uint8
}

func (l *ledger) add(added dispatch, priority uint8) {
	l.mayBeReordered = l.unfinished > 0 && (l.mayBeReordered || priority > l.lastPriority)
	l.lastPriority = priority
	l.all = append(l.all, added)
	l.unfinished++
	l.unread++
}

// from returns the index of the first dispatch that has at least a number.
func (l *ledger) from(number int64) int {
	if len(l.all) == 0 || l.all[0].number >= number {
		return 0
	}
	index, _ := slices.BinarySearchFunc(l.all, number, func(each dispatch, number int64) int { return cmp.Compare(each.number, number) })
	return index
}

// numbered returns an unfinished dispatch, or nil. It is valid until the ledger grows or is tidied.
func (l *ledger) numbered(number int64) *dispatch {
	index := l.from(number)
	if index == len(l.all) || l.all[index].number != number || l.all[index].finished {
		return nil
	}
	return &l.all[index]
}

// numberOf returns that of the unfinished dispatch of a message, or 0.
func (l *ledger) numberOf(position uint64) int64 {
	for index := range l.all {
		if each := &l.all[index]; each.position == position && !each.finished {
			return each.number
		}
	}
	return 0
}

// between returns the dispatches from one number to another, finished ones too.
func (l *ledger) between(first, last int64) []dispatch {
	start := l.from(first)
	end := start
	for end < len(l.all) && l.all[end].number <= last {
		end++
	}
	return l.all[start:end]
}

func (l *ledger) markRead(each *dispatch) {
	if !each.read {
		each.read = true
		l.unread--
	}
}

func (l *ledger) markReadTo(last int64) {
	newly := l.between(l.readTo+1, last)
	for index := range newly {
		l.markRead(&newly[index])
		l.readTo = newly[index].number
	}
}

func (l *ledger) finish(each *dispatch) {
	l.markRead(each)
	each.finished = true
	each.in = nil
	l.unfinished--
}

// tidy drops finished dispatches, in constant time on average.
func (l *ledger) tidy() {
	const keptRoom = 16
	switch {
	case l.unfinished == 0 && cap(l.all) <= keptRoom:
		l.all = l.all[:0]
	case len(l.all) > 2*l.unfinished:
		kept := make([]dispatch, 0, l.unfinished)
		for _, each := range l.all {
			if !each.finished {
				kept = append(kept, each)
			}
		}
		l.all = kept
	default:
		for l.all[0].finished {
			l.all = l.all[1:]
		}
	}
}
