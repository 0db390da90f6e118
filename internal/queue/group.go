package queue

import "cmp"

// line is the unfinished messages of one message group or ordering group. Only
// its head, the first that is not in flight, can be ready. It exists while it
// has messages or an exact owner.
type line struct {
	name string
	// places has the messages that are not in flight.
	places  positions
	members int
	// Messages in flight or being acknowledged, all of them at holder.
	active int
	holder *Consumer
	// No active message lies below activeFrom.
	activeFrom uint64

	// Message groups.
	owner     *Consumer // nil if unbound or hashed
	ownedAt   int32     // the index in owner.owned
	withheld  int32     // how many of its messages prepared transactions have
	hashedTo  *Consumer // its owner through a bucket, for as long as that has the bucket
	announced *Consumer // who has been told that the group is new to it
	firstAt   uint64    // the message that told it
	closingAt uint64    // the closing message in flight, if any

	// Ordering groups: how many active messages a transaction has accepted.
	accepted    int
	transaction uint64
	// unaccepted has the others that are with the holder.
	unaccepted positions
}

// lineOverhead is a line's memory besides its name, with its share of the map.
const lineOverhead = 208

func (l *line) memory() int64 { return lineOverhead + int64(len(l.name)) }

func (q *Queue) lineFor(lines *map[string]*line, name []byte) *line {
	found := (*lines)[string(name)]
	if found == nil {
		if *lines == nil {
			*lines = map[string]*line{}
		}
		found = &line{name: string(name)}
		(*lines)[found.name] = found
		q.lineBytes += found.memory()
	}
	return found
}

func (q *Queue) dropIfIdle(lines map[string]*line, group *line) {
	if group.members == 0 && group.owner == nil {
		delete(lines, group.name)
		q.lineBytes -= group.memory() + group.places.memory() + group.unaccepted.memory()
	}
}

func (q *Queue) join(group *line, position uint64) {
	if group != nil {
		group.members++
		q.addTo(&group.places, position)
	}
}

// addTo and removeFrom change one of a line's sets, and keep the count of its memory.
func (q *Queue) addTo(set *positions, position uint64) {
	q.lineBytes -= set.memory()
	set.add(position)
	q.lineBytes += set.memory()
}

func (q *Queue) removeFrom(set *positions, position uint64) {
	q.lineBytes -= set.memory()
	set.remove(position)
	q.lineBytes += set.memory()
}

// head returns 0 if every message of the line is in flight.
func (q *Queue) head(group *line) uint64 { return group.places.first }

// turnOf applies both kinds of group to a waiting message. It gives the line
// that holds it back, or else the one consumer that may take it, if not all may.
func (q *Queue) turnOf(position uint64, extra detail) (only *Consumer, behind *line) {
	if group := extra.group; group != nil {
		only = q.ownerOf(group, position)
		closed := group.closingAt != 0 && group.closingAt < position
		if q.head(group) != position || closed || group.withheld > 0 || (group.active > 0 && group.holder != only) {
			return nil, group
		}
	}
	if ordering := extra.ordering; ordering != nil {
		if q.head(ordering) != position {
			return nil, ordering
		}
		if ordering.active > 0 {
			open := ordering.accepted == ordering.active && ordering.active < q.policy.OrderingWindow
			if !open || ordering.holder.detached || ordering.holder.Replays {
				return nil, ordering
			}
			// If the two groups disagree, the owner declines it.
			only = cmp.Or(only, ordering.holder)
		}
	}
	return only, nil
}

// advance parks a line's head afresh.
func (q *Queue) advance(group *line) {
	if group != nil {
		if head := q.head(group); head != 0 {
			q.reoffer(head)
		}
	}
}

// depart takes the head of its lines into flight, and reports whether it is
// the first of its message group that this consumer sees.
func (q *Queue) depart(consumer *Consumer, position uint64, each entry, extra detail) (first bool) {
	if ordering := extra.ordering; ordering != nil {
		q.leavePlace(ordering, position)
		q.addTo(&ordering.unaccepted, position)
		ordering.active++
		ordering.holder = consumer
	}
	group := extra.group
	if group == nil {
		return false
	}
	q.leavePlace(group, position)
	group.active++
	group.holder = consumer
	q.bind(group, position, consumer)
	if each.has(flagCloses) {
		group.closingAt = position
	}
	if first = group.announced != consumer; first {
		group.announced, group.firstAt = consumer, position
	}
	q.advance(group)
	return first
}

// leavePlace comes before a line counts one more message as active.
func (q *Queue) leavePlace(group *line, position uint64) {
	q.removeFrom(&group.places, position)
	if group.active == 0 || position < group.activeFrom {
		group.activeFrom = position
	}
}

// rejoin puts a message that was in flight back into its lines.
func (q *Queue) rejoin(position uint64, extra detail) {
	q.retakePlace(extra.group, position)
	q.retakePlace(extra.ordering, position)
	extra.group.unannounce(position)
	q.advance(extra.group)
	q.advance(extra.ordering)
}

// retakePlace does nothing for a nil line. Any other must then be advanced.
func (q *Queue) retakePlace(group *line, position uint64) {
	if group == nil {
		return
	}
	if head := q.head(group); head != 0 {
		q.withdraw(head)
	}
	q.addTo(&group.places, position)
	group.land(position)
}

// unannounce follows the return of a message, which may be the one that told its consumer of the group. The line may be nil.
func (l *line) unannounce(position uint64) {
	if l != nil && l.firstAt == position {
		l.announced = nil
	}
}

// land ends one message's flight.
func (l *line) land(position uint64) {
	l.active--
	if l.active == 0 {
		l.holder = nil
	}
	if l.closingAt == position {
		l.closingAt = 0
	}
}

// finish lets a removed message's lines go on.
func (q *Queue) finish(position uint64, removed entry, extra detail) {
	for _, group := range [...]*line{extra.group, extra.ordering} {
		if group == nil {
			continue
		}
		group.members--
		if removed.state() == inFlight || removed.state() == settled {
			group.land(position)
		} else {
			q.removeFrom(&group.places, position)
		}
	}
	if group := extra.group; group != nil {
		if removed.state() == withheld {
			group.withheld--
		}
		if removed.has(flagCloses) {
			q.unbind(group)
			group.announced = nil
		}
		q.advance(group)
		q.dropIfIdle(q.groups, group)
	}
	if ordering := extra.ordering; ordering != nil {
		q.advance(ordering)
		q.dropIfIdle(q.orderings, ordering)
	}
}

// heldIn returns the held messages of an ordering group. They are its first,
// though a rollback can hold several.
func (q *Queue) heldIn(name string) (found []uint64) {
	ordering := q.orderings[name]
	if ordering == nil {
		return nil
	}
	for position := range ordering.places.all {
		if each, _ := q.entries.Get(position); each.state() != held {
			break
		}
		found = append(found, position)
	}
	return found
}

// Resume lets a held ordering group go on, and reports whether it was held.
// Its head is dead-lettered if skip is set, and else tried afresh.
func (q *Queue) Resume(name string, skip bool) bool {
	found := q.heldIn(name)
	for index, position := range found {
		if skip && index == 0 {
			q.expel(position, Skipped)
			continue
		}
		each, _ := q.entries.Get(position)
		before := q.AttemptsOf(position)
		fresh := Attempts{Deliveries: before.Deliveries, Remarks: before.LastingRemarks()}
		q.SetAttempts(position, fresh)
		if each.has(flagDurable) {
			q.host.Count(position, before, fresh)
		}
	}
	return len(found) > 0
}
