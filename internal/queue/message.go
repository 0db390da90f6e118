package queue

import (
	"math"
)

// Message is all that a queue knows of a message, and all that is logged of it
// besides its body.
type Message struct {
	Position    uint64
	Size        int64
	Arrived     int64 // kept to the second
	Expires     int64 // 0 is never
	Priority    uint8 // 0 to 9
	Durable     bool
	Marked      bool // may have been delivered more often than Attempts says
	ClosesGroup bool
	// Retained is set on the way to a topic's log, which keeps Arrived exactly. Partition is then the
	// sender's choice plus one, or 0. A queue keeps neither.
	Retained  bool
	Partition uint16
	// Superseded says that a rewind has put a copy further back. Lookup leaves it out.
	Superseded bool
	// Displacement is how far its position is above the one at which it was published, where a rewind may need to know.
	Displacement uint64
	// Sender is set on the way to a log if no-local has kept the message out of a subscription. It stands for the client.
	Sender   uint64
	Group    []byte
	Ordering []byte
	Attempts Attempts
	Origin   *Origin // set on dead letters; never changed
	// LastValue holds for one queue, so Lookup leaves it out: a message that is moved replaces nothing.
	LastValue LastValue
}

// Attempts is what has become of a message's deliveries so far.
type Attempts struct {
	Deliveries uint32 // the count on the wire, which never falls
	Failures   uint32 // what max_deliveries limits
	Releases   uint32
	Losses     uint32 // connections lost while it was one of several on them
	Due        int64  // not to be delivered before; 0 is at once
	Held       bool
	Remarks    *Remarks
}

// IsDeadLetter is false for a message that an operator has retried, which keeps an Origin.
func (m *Message) IsDeadLetter() bool { return m.Origin != nil && m.Origin.Reason != Moved }

// Origin says where a dead letter came from.
type Origin struct {
	Address string
	Queue   string
	Reason  Reason
	Time    int64
	// Why it could not be routed, and the brokers that it passed.
	Detail, Path string
	// What its consumer said, if the reason is Rejected or Skipped.
	Rejection Rejection
}

// Reason is a way out of a queue. The values are stored.
type Reason uint8

// The ways out.
const (
	Acknowledged Reason = iota
	Expired
	Exhausted
	Rejected
	Dropped
	Purged
	Damaged
	Skipped
	Forwarded
	Unroutable
	Moved
	Replaced
	ReasonCount
)

func (r Reason) String() string {
	return [...]string{
		"acknowledged", "expired", "max-deliveries", "rejected", "dropped", "purged", "damaged", "skipped", "forwarded", "unroutable", "moved", "replaced",
	}[r]
}

type state uint8

const (
	ready state = iota
	blocked
	delayed
	held
	withheld // consumed by a prepared transaction: see withhold.go
	inFlight
	settled // was in flight; its removal is being logged
	leaving // was waiting; its removal is being logged
	stateCount
)

func (s state) waiting() bool { return s < withheld }

const (
	priorityCount = 10
	stateBits     = 3
	stateMask     = 1<<stateBits - 1
	priorityMask  = 0x0f
	flagDurable   = 0x10
	flagMarked    = 0x20
	flagDetailed  = 0x40
	flagCloses    = 0x80
	// An entry's size when the real one is in rare.
	oversize = math.MaxUint16
)

// entry is the eight pointer-free bytes that every message has.
type entry struct {
	arrived uint32 // epoch seconds
	size    uint16
	// phase has the state in its low bits, and the history's code above.
	phase uint8
	flags uint8
}

func (e entry) state() state             { return state(e.phase & stateMask) }
func (e entry) historyCode() historyCode { return historyCode(e.phase >> stateBits) }
func (e entry) priority() uint8          { return e.flags & priorityMask }
func (e entry) has(flag uint8) bool      { return e.flags&flag != 0 }

func (e *entry) setState(next state) { e.phase = e.phase&^stateMask | uint8(next) }
func (e *entry) setHistoryCode(code historyCode) {
	e.phase = e.phase&stateMask | uint8(code)<<stateBits
}

// detail is what only a message with a group, an expiry or a rare part has.
type detail struct {
	expires  int64
	group    *line
	ordering *line
	// The one consumer that a ready message is offered to, if not all.
	offeredTo *Consumer
	rare      *rare
}

// rare is replaced and never changed, since a snapshot may be reading it.
type rare struct {
	size    int64
	remarks *Remarks
	barred  []*Consumer
}

func (d detail) remarks() *Remarks {
	if d.rare == nil {
		return nil
	}
	return d.rare.remarks
}

// grouped is 1 for a message in a group of either kind, and else 0.
func (d detail) grouped() int64 {
	if d.group == nil && d.ordering == nil {
		return 0
	}
	return 1
}

func sizeOf(each entry, extra detail) int64 {
	if each.size == oversize {
		return extra.rare.size
	}
	return int64(each.size)
}

func flagIf(condition bool, flag uint8) uint8 {
	if condition {
		return flag
	}
	return 0
}

func (q *Queue) describe(message *Message) (entry, detail) {
	extra := detail{expires: message.Expires}
	if len(message.Group) > 0 {
		extra.group = q.lineFor(&q.groups, message.Group)
	}
	if len(message.Ordering) > 0 {
		extra.ordering = q.lineFor(&q.orderings, message.Ordering)
	}
	if message.Size >= oversize {
		extra.rare = &rare{size: message.Size}
		q.rares++
	}
	return entry{
		arrived: uint32(message.Arrived / 1000),
		size:    uint16(min(message.Size, oversize)),
		flags: message.Priority | flagIf(message.Durable, flagDurable) | flagIf(message.Marked, flagMarked) |
			flagIf(extra != detail{}, flagDetailed) | flagIf(message.ClosesGroup, flagCloses),
	}, extra
}

// fill reuses the message's group slices.
func (m *Message) fill(position uint64, each entry, extra detail, from *past) {
	*m = Message{
		Position:    position,
		Size:        sizeOf(each, extra),
		Arrived:     int64(each.arrived) * 1000,
		Expires:     extra.expires,
		Priority:    each.priority(),
		Durable:     each.has(flagDurable),
		Marked:      each.has(flagMarked),
		ClosesGroup: each.has(flagCloses),
		Group:       m.Group[:0],
		Ordering:    m.Ordering[:0],
	}
	if extra.group != nil {
		m.Group = append(m.Group, extra.group.name...)
	}
	if extra.ordering != nil {
		m.Ordering = append(m.Ordering, extra.ordering.name...)
	}
	if from != nil || extra.rare != nil {
		m.Attempts, m.Origin = from.attemptsOf(position, each, extra), from.originOf(position)
	}
}

func (q *Queue) detailOf(position uint64, each entry) (extra detail) {
	if each.has(flagDetailed) {
		extra, _ = q.details.Get(position)
	}
	return extra
}

// editRare returns a private copy of a message's rare part, already in place.
func (q *Queue) editRare(position uint64) *rare {
	if target := q.entries.Ref(position); !target.has(flagDetailed) {
		target.flags |= flagDetailed
		q.details.Put(position, detail{})
	}
	extra, edited := q.details.Ref(position), new(rare)
	if extra.rare == nil {
		q.rares++
	} else {
		*edited = *extra.rare
	}
	extra.rare = edited
	return edited
}
