package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// Reader names a partition, and the pull group that reads it. Group is empty for a client that keeps its offsets itself.
type Reader struct {
	Topic, Group string
	Partition    int
}

// Start says where a group begins that has no cursor yet.
type Start uint8

// The starts.
const (
	// AtCursor begins nothing, and so only looks.
	AtCursor Start = iota
	// AtEnd is at the first message while the log is young, and else after the last.
	AtEnd
	AtFirst
	// IfYoung is AtFirst while the log is young, and else AtCursor.
	IfYoung
)

// A log is young while it has dropped nothing, and has at most so many bytes.
const youngBytes = 1 << 30

func (l *topicLog) isYoung() bool {
	retained := l.retained()
	return uint64(retained.messages) == l.index.Appended() && retained.bytes <= youngBytes
}

// Offsets describes a partition.
type Offsets struct {
	First, Next uint64
	// AtTime is that of the first message at or after the time that was asked about, or Next.
	AtTime uint64
}

// Offsets describes a partition, and makes nothing. A topic without a log has empty ones.
func (e *Engine) Offsets(at Reader, time int64) (Offsets, *broker.Error) {
	log := e.catalog.logs[at.Topic]
	if log == nil {
		return Offsets{}, e.logs.checkTopic(at.Topic)
	}
	if err := log.checkPartition(at.Partition); err != nil {
		return Offsets{}, err
	}
	in, first := &log.index[at.Partition], log.first(at.Partition)
	return Offsets{First: first, Next: in.Next(), AtTime: max(in.SeekTime(time), first)}, nil
}

// Cursor returns where a group goes on in a partition. If it has no cursor there, it gets one in each
// partition that has none, as start says. The log keeps what those have not passed if the group commits,
// and else only from its first commit in each.
func (e *Engine) Cursor(client *Client, at Reader, start Start, commits bool) (offset uint64, found bool, err *broker.Error) {
	if log := e.catalog.logs[at.Topic]; start == IfYoung && log != nil && !log.isYoung() {
		start = AtCursor
	}
	group := e.catalog.pullGroupOf(at)
	if group == nil && start == AtCursor {
		return 0, false, nil
	}
	group, err = e.logs.groupAt(client, at)
	if err != nil {
		return 0, false, err
	}
	if start != AtCursor {
		e.cursors.begin(group, start, commits)
	}
	return group.place(at.Partition), group.cursors[at.Partition].state != record.CursorUnset, nil
}

// BeginGroup makes a group that commits, unless it exists. It gets its cursors as in Cursor, and none from AtCursor.
func (e *Engine) BeginGroup(client *Client, at Reader, start Start) *broker.Error {
	group, err := e.logs.groupAt(client, at)
	if err == nil && start != AtCursor {
		e.cursors.begin(group, start, true)
	}
	return err
}

// HasPullGroup reports whether a reader's group exists.
func (e *Engine) HasPullGroup(at Reader) bool { return e.catalog.pullGroupOf(at) != nil }

// IsInherited reports whether it existed before this run.
func (e *Engine) IsInherited(at Reader) bool {
	group := e.catalog.pullGroupOf(at)
	return group != nil && !group.fresh
}

// CommitOffset says that a group has finished a partition's messages below an offset, which may be lower
// than before. It is logged late, as an acknowledgement is. With ifUnset it only gives a group its first place.
//
// It is ignored for an offset that no message has reached, and for one from before a rewind.
func (e *Engine) CommitOffset(client *Client, at Reader, offset uint64, ifUnset bool) *broker.Error {
	group, err := e.logs.groupAt(client, at)
	if err != nil {
		return err
	}
	current := &group.cursors[at.Partition]
	if offset > group.log.index[at.Partition].Next() || current.isStale(offset) || (ifUnset && current.state != record.CursorUnset) {
		return nil
	}
	current.replays = false
	offset = max(offset, current.droppedTo, current.purgedTo)
	if before := group.place(at.Partition); offset > before {
		group.counters.addPassed(queue.Acknowledged, offset-before)
	}
	e.cursors.move(group, at.Partition, record.CursorCommitted, offset)
	e.cursors.log(group)
	return nil
}

// cursorKeeper moves cursors, and logs that.
type cursorKeeper struct {
	clock   *clock
	meter   *meter
	journal *journal

	// moved has the moves that are not yet logged.
	moved record.Cursors
}

// move must be followed by log before any other group's.
func (k *cursorKeeper) move(group *pullGroup, partition int, state record.CursorState, offset uint64) {
	log, moved := group.log, &group.cursors[partition]
	offset = max(offset, log.first(partition))
	if moved.state == state && moved.offset == offset {
		return
	}
	// Only a cursor that was or becomes the lowest changes what the log needs.
	if floor := log.partitions[partition].floor; !log.floorsKnown || min(moved.offset, offset) <= floor {
		log.cursorMoved()
	}
	moved.state, moved.offset, moved.movedAt = state, offset, k.clock.now
	k.moved.Moved = append(k.moved.Moved, record.Cursor{Partition: partition, State: state, Boundary: log.index[partition].Boundary(offset)})
}

// log appends the moves as one record, if there are any.
func (k *cursorKeeper) log(group *pullGroup) {
	if len(k.moved.Moved) == 0 {
		return
	}
	k.moved.Group = group.ID
	k.journal.appendUnawaited(k.moved.Append(k.journal.begin()))
	k.journal.incur(len(k.moved.Moved))
	k.meter.spend(len(k.moved.Moved))
	k.moved.Moved = k.moved.Moved[:0]
}

func (k *cursorKeeper) begin(group *pullGroup, start Start, commits bool) {
	state, log := record.CursorBegun, group.log
	if commits {
		state = record.CursorCommitted
	}
	young := log.isYoung()
	for index := range group.cursors {
		switch current := &group.cursors[index]; {
		case current.state == record.CursorBegun:
			k.move(group, index, state, current.offset)
		case current.state != record.CursorUnset:
		case start == AtFirst || young:
			k.move(group, index, state, 0)
		default:
			k.move(group, index, state, log.index[index].Next())
		}
	}
	k.log(group)
}

// reset puts all of a group's cursors where an operator says, in one record. The caller reviews its pulls.
func (k *cursorKeeper) reset(group *pullGroup, offset func(partition int) uint64) {
	for index := range group.cursors {
		group.cursors[index].droppedTo = 0
		group.cursors[index].purgedTo = 0
		group.cursors[index].setAsideTo = 0
		k.move(group, index, record.CursorReset, offset(index))
	}
	k.log(group)
}

// dropOverflow pushes on the groups whose lag is over a drop-oldest limit, and reports whether more remains.
func (k *cursorKeeper) dropOverflow(log *topicLog, limit int) (more bool) {
	rules := log.rules()
	if rules.OnFull != policy.DropOldest || !rules.Limited() {
		return false
	}
	k.meter.spend(log.groups.Len())
	end := k.meter.total + uint64(limit)
	for _, group := range log.groups.All() {
		if k.pushOn(group, rules, end) {
			return true
		}
	}
	return false
}

func (k *cursorKeeper) pushOn(group *pullGroup, rules *policy.Policy, end uint64) (more bool) {
	log, lag := group.log, group.lag()
	if !rules.Exceeded(lag.messages, lag.bytes) {
		return false
	}
	for each := range log.index.Between(group.place, func(partition int) uint64 { return log.index[partition].Next() }) {
		if !rules.Exceeded(lag.messages, lag.bytes) {
			break
		}
		pushed := &group.cursors[each.Partition]
		pushed.droppedTo = each.Offset + 1
		// One that its consumer has been given is only no longer waited for.
		if each.Offset >= pushed.pulledTo {
			group.counters.addPassed(queue.Dropped, 1)
		}
		lag.add(-1, each.Size)
		k.meter.spend(1)
		if k.meter.total >= end {
			break
		}
	}
	for index := range group.cursors {
		if each := &group.cursors[index]; each.droppedTo > each.offset {
			k.move(group, index, each.state, each.droppedTo)
		}
	}
	k.log(group)
	return rules.Exceeded(lag.messages, lag.bytes)
}
