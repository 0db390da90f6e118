package record

import (
	"fmt"

	"github.com/towline-mq/towline/internal/queue"
)

// A description is what a queue knows of a message without its body: flags,
// position, arrival in seconds, size, and then those of expiry, group, ordering
// group, attempts, origin, last value, retention, displacement and sender that the flags name. Retention
// is the arrival's milliseconds and the chosen partition. From the last value on they need format 2.
const (
	priorityBits = 0x0f
	hasMark      = 1 << 4
	hasExpiry    = 1 << 5
	hasGroup     = 1 << 6
	hasOrdering  = 1 << 7
	hasAttempts  = 1 << 8
	hasOrigin    = 1 << 9
	closesGroup  = 1 << 10
	hasLastValue = 1 << 11
	isRetained   = 1 << 12
	isDisplaced  = 1 << 13
	isSuperseded = 1 << 14
	hasSender    = 1 << 15
	knownBits    = 1<<16 - 1
)

// predecessor is what a description takes from the one before it in a block. Its
// position and arrival are distances from these, so that a checkpoint spends a
// byte on each. A description that stands alone has the zero predecessor.
type predecessor struct {
	position uint64
	arrived  int64
	origin   *queue.Origin
}

func predecessorOf(m *queue.Message) predecessor { return predecessor{m.Position, m.Arrived, m.Origin} }

func (e encoder) description(m *queue.Message, previous predecessor) encoder {
	attempted := m.Attempts != queue.Attempts{}
	e = e.number(uint64(m.Priority) | bit(m.Marked, hasMark) | bit(m.Expires != 0, hasExpiry) |
		bit(len(m.Group) > 0, hasGroup) | bit(len(m.Ordering) > 0, hasOrdering) |
		bit(attempted, hasAttempts) | bit(m.Origin != nil, hasOrigin) | bit(m.ClosesGroup, closesGroup) |
		bit(m.LastValue.IsSet(), hasLastValue) | bit(m.Retained, isRetained) |
		bit(m.Displacement != 0, isDisplaced) | bit(m.Superseded, isSuperseded) | bit(m.Sender != 0, hasSender))
	e = e.number(m.Position - previous.position).signed(m.Arrived/1000 - previous.arrived/1000).signed(m.Size)
	if m.Expires != 0 {
		e = e.signed(m.Expires)
	}
	if len(m.Group) > 0 {
		e = e.bytes(m.Group)
	}
	if len(m.Ordering) > 0 {
		e = e.bytes(m.Ordering)
	}
	if attempted {
		e = e.attempts(m.Attempts)
	}
	if m.Origin != nil {
		e = e.text(m.Origin.Address).text(m.Origin.Queue).cause(m.Origin)
	}
	if m.LastValue.IsSet() {
		e = e.lastValue(&m.LastValue)
	}
	if m.Retained {
		e = e.signed(m.Arrived % 1000).number(uint64(m.Partition))
	}
	if m.Displacement != 0 {
		e = e.number(m.Displacement)
	}
	if m.Sender != 0 {
		e = e.number(m.Sender)
	}
	return e
}

// description reads into m, which must be zero.
func (d *decoder) description(m *queue.Message, previous predecessor) {
	flags := d.number()
	if flags > knownBits || flags&priorityBits > 9 {
		d.fail(fmt.Errorf("a message has the unknown flags %#x", flags))
		return
	}
	m.Priority = uint8(flags & priorityBits)
	m.Marked = flags&hasMark != 0
	m.ClosesGroup = flags&closesGroup != 0
	m.Position = previous.position + d.number()
	m.Arrived = previous.arrived + d.signed()*1000
	m.Size = d.signed()
	if flags&hasExpiry != 0 {
		m.Expires = d.signed()
	}
	if flags&hasGroup != 0 {
		m.Group = d.bytes()
	}
	if flags&hasOrdering != 0 {
		m.Ordering = d.bytes()
	}
	if flags&hasAttempts != 0 {
		m.Attempts = d.attempts()
	}
	if flags&hasOrigin != 0 {
		m.Origin = d.origin(previous.origin)
	}
	if flags&hasLastValue != 0 {
		m.LastValue = d.lastValue()
	}
	if flags&isRetained != 0 {
		m.Retained = true
		m.Arrived += d.signed() % 1000
		m.Partition = uint16(d.number())
	}
	m.Superseded = flags&isSuperseded != 0
	if flags&isDisplaced != 0 {
		m.Displacement = d.number()
	}
	if flags&hasSender != 0 {
		m.Sender = d.number()
	}
}

// origin shares its strings with the previous one where they are the same.
func (d *decoder) origin(previous *queue.Origin) *queue.Origin {
	address := d.bytes()
	name := d.bytes()
	read := new(queue.Origin)
	if previous != nil && previous.Address == string(address) && previous.Queue == string(name) {
		read.Address, read.Queue = previous.Address, previous.Queue
	} else {
		read.Address, read.Queue = string(address), string(name)
	}
	d.cause(read)
	return read
}

// cause writes a dead letter's reason, its time and two texts. Those are the detail
// and the path of an unroutable message, and the rejection's description and condition for any other.
func (e encoder) cause(origin *queue.Origin) encoder {
	e = e.number(uint64(origin.Reason)).signed(origin.Time)
	if origin.Reason == queue.Unroutable {
		return e.text(origin.Detail).text(origin.Path)
	}
	return e.text(origin.Rejection.Description).text(origin.Rejection.Condition)
}

func (d *decoder) cause(origin *queue.Origin) {
	origin.Reason = d.reason()
	origin.Time = d.signed()
	if origin.Reason == queue.Unroutable {
		origin.Detail = d.text()
		origin.Path = d.text()
	} else {
		origin.Rejection = queue.Rejection{Description: d.text(), Condition: d.text()}
	}
}

func (d *decoder) reason() queue.Reason {
	value := d.number()
	if value >= uint64(queue.ReasonCount) {
		d.fail(fmt.Errorf("a removal has the unknown reason %d", value))
		return 0
	}
	return queue.Reason(value)
}

// attempts leaves out the remarks, for which a description has no place.
func (e encoder) attempts(a queue.Attempts) encoder {
	e = e.number(uint64(a.Deliveries)).number(uint64(a.Failures)).number(uint64(a.Releases)).number(uint64(a.Losses))
	return e.signed(a.Due).flag(a.Held)
}

func (d *decoder) attempts() queue.Attempts {
	return queue.Attempts{
		Deliveries: uint32(d.number()), Failures: uint32(d.number()), Releases: uint32(d.number()),
		Losses: uint32(d.number()), Due: d.signed(), Held: d.flag(),
	}
}

// remarks writes the annotations, the condition and the description.
func (e encoder) remarks(r *queue.Remarks) encoder {
	return e.bytes(r.Annotations).text(r.Rejection.Condition).text(r.Rejection.Description)
}

// remarks copies the annotations, since a queue keeps them.
func (d *decoder) remarks() *queue.Remarks {
	annotations := append([]byte(nil), d.bytes()...)
	return queue.NewRemarks(annotations, queue.Rejection{Condition: d.text(), Description: d.text()})
}
