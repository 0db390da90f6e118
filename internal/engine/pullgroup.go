package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/record"
)

// pullGroup is a consumer group that reads a topic's log by offset. It has a cursor for each partition, and no queue.
type pullGroup struct {
	destination
	log *topicLog
	// cursors change as soon as their record is appended. applied is what a checkpoint holds.
	cursors []cursor
	applied []record.Cursor
	// held has its pulls that wait, oldest first.
	held ordered.Table[*Pull]
	// fresh says that this run has made it.
	fresh bool
}

// cursor is a group's place in one partition: it has finished every message below the offset.
type cursor struct {
	state  record.CursorState
	offset uint64

	// The rest is not logged. The last pull came from puller, which may be nil, at pulledAt, and was given the messages below pulledTo.
	puller   *puller
	pulledAt int64
	pulledTo uint64
	// movedAt is when the offset last changed.
	movedAt int64
	// droppedTo is where drop-oldest has pushed it. Pulls and commits below that go on from there.
	droppedTo uint64
	// purgedTo is where a purge has put it. Commits below that are of what the consumer had then, until it pulls from below.
	purgedTo uint64
	// replays says that its consumer has learnt of a rewind, and not committed since.
	replays bool
	// setAsideTo is past the last message that a pull could not carry, so that a repeated pull makes no second letter.
	setAsideTo uint64
}

// puller is what cursors know of a client, which they may outlast.
type puller struct {
	id   string
	gone bool
}

// notePull takes a pull of the cursor's partition, whatever its answer.
func (c *cursor) notePull(by *Client, now int64) {
	if by.puller == nil {
		by.puller = new(puller)
	}
	by.puller.id = by.ID
	c.puller, c.pulledAt = by.puller, now
}

// cursorsPerUnit is how many cursors are looked at in a unit of work.
const cursorsPerUnit = 16

func newPullGroup() *pullGroup {
	made := new(pullGroup)
	made.outer = made
	return made
}

// asPullGroup returns nil for any other destination, and for nil.
func (d *destination) asPullGroup() *pullGroup {
	if d == nil {
		return nil
	}
	outer, _ := d.outer.(*pullGroup)
	return outer
}

// group returns its name without the topic.
func (g *pullGroup) group() string { return g.Name[len(g.Topic)+len(broker.GroupSeparator):] }

// holds reports whether the log must keep what the cursor has not passed.
func (c *cursor) holds() bool { return c.state >= record.CursorCommitted }

// isStale reports whether a commit is from before a rewind. A lite pull consumer pulls from the new place at once,
// and repeats its old commit until its application has polled the partition.
func (c *cursor) isStale(commit uint64) bool {
	return c.state == record.CursorReset || (c.replays && commit > c.pulledTo)
}

// place returns where the group goes on in a partition. Without a cursor it waits for nothing there.
func (g *pullGroup) place(partition int) uint64 {
	if g.cursors[partition].state == record.CursorUnset {
		return g.log.index[partition].Next()
	}
	return max(g.cursors[partition].offset, g.log.first(partition))
}

// lag counts the messages that the group has not finished, whether or not its filter will take them.
func (g *pullGroup) lag() amount { return g.log.amountFrom(g.place) }

// cursorMoved follows any change that may free messages of the log.
func (l *topicLog) cursorMoved() {
	l.floorsKnown = false
	l.host.yielder.changed = true
	l.mayHaveRoom()
	l.wake()
}

// applyCursors takes a record or a block. The run that appended a record has moved the cursors already.
func (p *placer) applyCursors(moved *record.Cursors, live bool) {
	group := p.catalog.withID(moved.Group).asPullGroup()
	if group == nil || group.log == nil || group.log.dismantled {
		return
	}
	for _, each := range moved.Moved {
		if each.Partition >= len(group.applied) {
			continue
		}
		group.applied[each.Partition] = each
		if !live {
			group.cursors[each.Partition] = cursor{state: each.State, offset: p.offsetAt(group.log, each.Partition, each.Boundary)}
			group.log.cursorMoved()
		}
	}
}

// appliedCursors returns a copy of those that are set.
func (g *pullGroup) appliedCursors() *record.Cursors {
	frozen := &record.Cursors{Group: g.ID}
	for _, each := range g.applied {
		if each.State != record.CursorUnset {
			frozen.Moved = append(frozen.Moved, each)
		}
	}
	return frozen
}
