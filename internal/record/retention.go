package record

import (
	"fmt"

	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/retention"
	"github.com/towline-mq/towline/internal/topology"
)

// Records name a place in a partition by a boundary and not by an offset: the position below which all
// its messages lie before that place. So a salvage that loses some messages moves no cursor past others.

// Trim drops the oldest messages of a log: log, cause, and for each partition its boundary.
type Trim struct {
	Log        uint64
	Cause      TrimCause
	Boundaries []uint64
}

// TrimCause is why retained messages are dropped.
type TrimCause uint8

// The causes.
const (
	// TooOld is the policy's retain, and TooMany its retain_messages or retain_bytes.
	TooOld TrimCause = iota
	TooMany
	// GaveWay is for want of memory or disk.
	GaveWay
	// Purged is a purge.
	Purged
	TrimCauses
)

func (c TrimCause) String() string { return [...]string{"age", "bounds", "room", "purged"}[c] }

func (r *Trim) Append(buffer []byte) []byte {
	e := begin(buffer, KindTrim).number(r.Log).number(uint64(r.Cause)).number(uint64(len(r.Boundaries)))
	for _, each := range r.Boundaries {
		e = e.number(each)
	}
	return e
}

func (r *Trim) Decode(data []byte) error {
	d := fieldsOf(data)
	r.Log = d.number()
	r.Cause = TrimCause(d.below(uint64(TrimCauses), "cause of a trim"))
	r.Boundaries = r.Boundaries[:0]
	for count := d.number(); count > 0 && d.err == nil; count-- {
		r.Boundaries = append(r.Boundaries, d.number())
	}
	return d.err
}

// below reads a number that has a limit.
func (d *decoder) below(limit uint64, what string) uint64 {
	value := d.number()
	if value >= limit {
		d.fail(fmt.Errorf("the %s, %d, is unknown", what, value))
		return 0
	}
	return value
}

func (d *decoder) partition() int { return int(d.below(policy.MaxPartitions, "partition")) }

// CursorState says how a cursor came to be where it is.
type CursorState uint8

// The states. From CursorCommitted on, the log keeps what the cursor has not passed.
const (
	// CursorUnset has no place.
	CursorUnset CursorState = iota
	// CursorBegun is where the group was told to start. It may be one that never commits.
	CursorBegun
	CursorCommitted
	// CursorReset is an operator's choice, of which the group's consumer has yet to learn.
	CursorReset
	cursorStates
)

func (s CursorState) String() string { return [...]string{"unset", "begun", "committed", "reset"}[s] }

// Cursor is a pull group's place in one partition: partition, state, boundary.
type Cursor struct {
	Partition int
	State     CursorState
	Boundary  uint64
}

// Cursors moves some of a pull group's cursors, all at once: group, and the cursors.
type Cursors struct {
	Group uint64
	Moved []Cursor
}

func (r *Cursors) Append(buffer []byte) []byte { return begin(buffer, KindCursors).cursors(r) }

func (e encoder) cursors(r *Cursors) encoder {
	e = e.number(r.Group).number(uint64(len(r.Moved)))
	for _, each := range r.Moved {
		e = e.number(uint64(each.Partition)).number(uint64(each.State)).number(each.Boundary)
	}
	return e
}

func (r *Cursors) Decode(data []byte) error {
	d := fieldsOf(data)
	d.cursors(r)
	return d.err
}

// DecodeBlock reads a BlockCursors, and returns the broker that wrote it.
func (r *Cursors) DecodeBlock(block []byte) (writer topology.BrokerID, err error) {
	d := fieldsOf(block)
	d.cursors(r)
	writer = d.broker()
	return writer, d.err
}

func (d *decoder) cursors(r *Cursors) {
	r.Group = d.number()
	r.Moved = r.Moved[:0]
	for count := d.number(); count > 0 && d.err == nil; count-- {
		r.Moved = append(r.Moved, Cursor{
			Partition: d.partition(), State: CursorState(d.below(uint64(cursorStates), "state of a cursor")), Boundary: d.number(),
		})
	}
}

// Cursors writes a pull group's cursors and the broker whose offsets they are, after its Destination.
func (w *CheckpointWriter) Cursors(cursors *Cursors, writer topology.BrokerID) {
	w.write(w.begin(BlockCursors).cursors(cursors).broker(writer))
}

// SetAside makes a dead letter of a retained message, which stays in its log. Its fields are those of a
// Move. From is the pull group that cannot take the message, or else the log.
type SetAside struct{ Move }

func (r *SetAside) Append(buffer []byte) []byte {
	return begin(buffer, KindSetAside).move(&r.Move)
}

// Retained writes a log's messages, after its Destination. A block has a partition, an offset and a time,
// and then for each message from that offset on its distances in position and time, and its size.
func (w *CheckpointWriter) Retained(index retention.Index) {
	for number := range index {
		if index[number].Next() > 0 {
			w.writePartition(number, &index[number])
		}
	}
}

func (w *CheckpointWriter) writePartition(number int, partition *retention.Partition) {
	if partition.First() == partition.Next() {
		w.write(w.begin(BlockRetained).number(uint64(number)).number(partition.Next()).signed(partition.Latest()))
		return
	}
	var block encoder
	var previous retention.Entry
	for each := range partition.From(0) {
		if len(block) == 0 {
			block = w.begin(BlockRetained).number(uint64(number)).number(each.Offset).signed(each.Time)
			previous = retention.Entry{Time: each.Time}
		}
		block = block.number(each.Position - previous.Position).signed(each.Time - previous.Time).signed(each.Size)
		previous = each
		if len(block) >= BlockSize || each.Offset+1 == partition.Next() {
			w.write(block)
			block = nil
		}
		if w.err != nil {
			return
		}
	}
}

// RestoreRetained adds the messages of a BlockRetained to an index, and visits each.
func RestoreRetained(block []byte, index retention.Index, visit func(position uint64)) error {
	d := fieldsOf(block)
	number, offset, time := d.partition(), d.number(), d.signed()
	if d.err != nil {
		return d.err
	}
	if number >= len(index) {
		return fmt.Errorf("a log of %d partitions has messages in partition %d", len(index), number)
	}
	into := &index[number]
	if into.Next() == 0 {
		into.Resume(offset, time)
	}
	if into.Next() != offset {
		return fmt.Errorf("partition %d of a log jumps from offset %d to %d", number, into.Next(), offset)
	}
	var position uint64
	for d.more() {
		position += d.number()
		time += d.signed()
		size := d.signed()
		if d.err == nil {
			into.Append(position, time, size)
			visit(position)
		}
	}
	return d.err
}
