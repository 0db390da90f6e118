package queue

import (
	"slices"

	"github.com/towline-mq/towline/internal/ordered"
)

// positions is a sorted set for the many places that usually have one member
// and may have millions. No step's cost depends on its size.
type positions struct {
	first uint64 // 0 if the set is empty
	later *laterPositions
}

// laterPositions has its members in few, or else all in many.
type laterPositions struct {
	few  []uint64
	many *ordered.Set
	room [2]uint64
}

const (
	maxFew = 32
	// What laterPositions and an empty table take, in bytes.
	laterBytes = 48
	tableBytes = 64
)

func (p *positions) add(position uint64) {
	if p.first == 0 || p.first == position {
		p.first = position
		return
	}
	if p.later == nil {
		p.later = new(laterPositions)
		p.later.few = p.later.room[:0]
	}
	p.later.add(max(p.first, position))
	p.first = min(p.first, position)
}

func (p *positions) remove(position uint64) {
	if p.first == position {
		p.first = p.later.least()
		position = p.first
	}
	if p.later != nil && position != 0 {
		p.later.remove(position)
	}
}

// all yields the members in order. The loop must not change the set.
func (p *positions) all(yield func(uint64) bool) {
	if p.first == 0 || !yield(p.first) || p.later == nil {
		return
	}
	for _, position := range p.later.few {
		if !yield(position) {
			return
		}
	}
	if p.later.many == nil {
		return
	}
	for position := range p.later.many.All() {
		if !yield(position) {
			return
		}
	}
}

// memory returns the bytes that the set points to.
func (p *positions) memory() int64 {
	switch later := p.later; {
	case later == nil:
		return 0
	case later.many != nil:
		return laterBytes + tableBytes + later.many.Memory() + later.many.Spare()
	case cap(later.few) > len(later.room):
		return laterBytes + 8*int64(cap(later.few))
	default:
		return laterBytes
	}
}

// least returns 0 if there is no member.
func (l *laterPositions) least() (position uint64) {
	switch {
	case l == nil:
	case l.many != nil:
		position, _ = l.many.First()
	case len(l.few) > 0:
		position = l.few[0]
	}
	return position
}

func (l *laterPositions) add(position uint64) {
	if len(l.few) == maxFew {
		l.many = new(ordered.Set)
		for _, each := range l.few {
			l.many.Put(each, struct{}{})
		}
		l.few = l.room[:0]
	}
	if l.many != nil {
		l.many.Put(position, struct{}{})
	} else if index, found := slices.BinarySearch(l.few, position); !found {
		l.few = slices.Insert(l.few, index, position)
	}
}

func (l *laterPositions) remove(position uint64) {
	if l.many != nil {
		l.many.Delete(position)
		if l.many.Len() == 0 {
			l.many = nil
		}
	} else if index, found := slices.BinarySearch(l.few, position); found {
		l.few = slices.Delete(l.few, index, index+1)
	}
}

// timetable orders messages by a time, and then by position.
type timetable struct {
	byTime ordered.Table[positions]
	// setBytes is what the sets point to.
	setBytes int64
}

func (t *timetable) add(time, position uint64) {
	due := t.byTime.Ref(time)
	if due == nil {
		t.byTime.Put(time, positions{first: position})
		return
	}
	t.setBytes -= due.memory()
	due.add(position)
	t.setBytes += due.memory()
}

func (t *timetable) remove(time, position uint64) {
	due := t.byTime.Ref(time)
	if due == nil {
		return
	}
	t.setBytes -= due.memory()
	due.remove(position)
	if due.first == 0 {
		t.byTime.Delete(time)
		return
	}
	t.setBytes += due.memory()
}

// firstBy returns the first message, if its time is at most the one given, and else 0.
func (t *timetable) firstBy(time uint64) (position uint64) {
	if first, due, found := t.byTime.Seek(0); found && first <= time {
		return due.first
	}
	return 0
}

func (t *timetable) memory() int64 { return t.byTime.Memory() + t.setBytes }
