package engine

import (
	"fmt"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// recordKind is a record's first byte. The values and layouts are the disk
// format: add to them, and change none. A record that names a destination or a
// message that is not there does nothing, since those that are not durable are
// missing from a replay.
type recordKind byte

const (
	recordStart    recordKind = 1  // first id of the run
	recordStop     recordKind = 2  //
	recordCreate   recordKind = 3  // definition
	recordDelete   recordKind = 4  // destination
	recordRefilter recordKind = 5  // destination, filter
	recordPublish  recordKind = 6  // publication; has a body
	recordStage    recordKind = 7  // transaction, index in it, publication; has a body
	recordCommit   recordKind = 8  // see Commit
	recordDiscard  recordKind = 9  // transaction
	recordRemove   recordKind = 10 // destination, reason, positions
	recordMark     recordKind = 11 // destination, 0 or finalMark, positions
	recordUnmark   recordKind = 12 // destination, 0, positions
	recordAttempts recordKind = 13 // destination, position, attempts, and remarks if there are any
	recordMove     recordKind = 14 // destination, position, new destination, new position, cause
	recordTransfer recordKind = 15 // destination, position, reason, new destination, hop, message
	recordPause    recordKind = 16 // destination, whether
	recordAdvert   recordKind = 17 // route, advert
	recordForward  recordKind = 18 // see appendForward
	recordSeen     recordKind = 19 // publication, of a routed message that enters no queue
)

// finalMark stands in a mark record where a removal has its reason. A reader that
// does not know it takes the marks for ordinary ones, and so keeps the messages.
const finalMark queue.Reason = 1

// The first number of a message's description: its priority in the low four
// bits, and which fields follow.
const (
	priorityBits = 0x0f
	hasMark      = 1 << 4
	hasExpiry    = 1 << 5
	hasGroup     = 1 << 6
	hasOrdering  = 1 << 7
	hasAttempts  = 1 << 8
	hasOrigin    = 1 << 9
	closesGroup  = 1 << 10
	knownBits    = 1<<11 - 1
)

// message writes a description. Its position and arrival are distances from
// those of previous, so that a checkpoint spends a byte on each.
func (e encoder) message(m, previous *queue.Message) encoder {
	e = e.number(uint64(m.Priority) | bit(m.Marked, hasMark) | bit(m.Expires != 0, hasExpiry) |
		bit(len(m.Group) > 0, hasGroup) | bit(len(m.Ordering) > 0, hasOrdering) |
		bit(m.Attempts != queue.Attempts{}, hasAttempts) | bit(m.Origin != nil, hasOrigin) | bit(m.ClosesGroup, closesGroup))
	e = e.number(m.Position - previous.Position).signed(m.Arrived/1000 - previous.Arrived/1000).signed(m.Size)
	if m.Expires != 0 {
		e = e.signed(m.Expires)
	}
	if len(m.Group) > 0 {
		e = e.bytes(m.Group)
	}
	if len(m.Ordering) > 0 {
		e = e.bytes(m.Ordering)
	}
	if m.Attempts != (queue.Attempts{}) {
		e = e.attempts(m.Attempts)
	}
	if m.Origin != nil {
		e = e.text(m.Origin.Address).text(m.Origin.Queue).cause(m.Origin)
	}
	return e
}

// message reads a description into m, which holds the previous one or zero.
func (d *decoder) message(m *queue.Message) {
	fields, earlier := d.number(), m.Origin
	if fields > knownBits || fields&priorityBits > 9 {
		d.rest, d.err = nil, fmt.Errorf("a message has the unknown flags %#x", fields)
		return
	}
	*m = queue.Message{
		Position: m.Position + d.number(), Arrived: m.Arrived + d.signed()*1000, Size: d.signed(),
		Priority: uint8(fields & priorityBits), Marked: fields&hasMark != 0, ClosesGroup: fields&closesGroup != 0,
	}
	if fields&hasExpiry != 0 {
		m.Expires = d.signed()
	}
	if fields&hasGroup != 0 {
		m.Group = d.bytes()
	}
	if fields&hasOrdering != 0 {
		m.Ordering = d.bytes()
	}
	if fields&hasAttempts != 0 {
		m.Attempts = d.attempts()
	}
	if fields&hasOrigin != 0 {
		m.Origin = d.origin(earlier)
	}
}

// origin shares its strings with the earlier one where they are the same.
func (d *decoder) origin(earlier *queue.Origin) *queue.Origin {
	address, name, read := d.bytes(), d.bytes(), new(queue.Origin)
	if earlier != nil && earlier.Address == string(address) && earlier.Queue == string(name) {
		read.Address, read.Queue = earlier.Address, earlier.Queue
	} else {
		read.Address, read.Queue = string(address), string(name)
	}
	d.cause(read)
	return read
}

// cause writes a dead letter's reason, its time and two texts. Those are the detail
// and the path of an unroutable letter, and the description and the condition of any other.
func (e encoder) cause(origin *queue.Origin) encoder {
	e = e.number(uint64(origin.Reason)).signed(origin.Time)
	if origin.Reason == queue.Unroutable {
		return e.text(origin.Detail).text(origin.Path)
	}
	return e.text(origin.Rejection.Description).text(origin.Rejection.Condition)
}

func (d *decoder) cause(origin *queue.Origin) {
	origin.Reason, origin.Time = d.reason(), d.signed()
	if origin.Reason == queue.Unroutable {
		origin.Detail, origin.Path = d.text(), d.text()
	} else {
		origin.Rejection = queue.Rejection{Description: d.text(), Condition: d.text()}
	}
}

func (d *decoder) reason() queue.Reason {
	value := d.number()
	if value >= uint64(queue.ReasonCount) {
		d.rest, d.err = nil, fmt.Errorf("a removal has the unknown reason %d", value)
		return 0
	}
	return queue.Reason(value)
}

// attempts leaves out the remarks, for which a message's description has no place.
func (e encoder) attempts(a queue.Attempts) encoder {
	return e.number(uint64(a.Deliveries)).number(uint64(a.Failures)).number(uint64(a.Releases)).
		number(uint64(a.Losses)).signed(a.Due).flag(a.Held)
}

func (d *decoder) attempts() queue.Attempts {
	return queue.Attempts{
		Deliveries: uint32(d.number()), Failures: uint32(d.number()), Releases: uint32(d.number()),
		Losses: uint32(d.number()), Due: d.signed(), Held: d.flag(),
	}
}

// publication is a send as it is logged. It names the queues that the message
// enters, so that replay evaluates no filter.
type publication struct {
	message queue.Message
	// The sender's duplicate key, if keyOwner is not 0, and how many keys that
	// destination remembers.
	keyOwner  uint64
	keyWindow int
	key       duplicateKey
	targets   []target
	// For a message from another broker: its hop, with no times, and its stream.
	hop        hop
	streamKind broker.Kind
	streamName []byte
}

type target struct {
	id     uint64
	marked bool
}

func (e encoder) publication(p *publication) encoder {
	e = e.message(&p.message, &queue.Message{}).flag(p.message.Durable).number(p.keyOwner)
	if p.keyOwner != 0 {
		e = e.number(uint64(p.keyWindow)).bytes(p.key[:])
	}
	e = e.number(uint64(len(p.targets)))
	for _, each := range p.targets {
		e = e.number(each.id<<1 | bit(each.marked, 1))
	}
	if e = e.number(uint64(p.streamKind)); p.streamKind != broker.AnyKind {
		e = e.bytes(p.streamName).hop(p.hop)
	}
	return e
}

func (d *decoder) publication(p *publication, known trails) {
	p.message = queue.Message{}
	d.message(&p.message)
	p.message.Durable = d.flag()
	if p.keyOwner = d.number(); p.keyOwner != 0 {
		p.keyWindow = int(d.number())
		copy(p.key[:], d.bytes())
	}
	p.targets = p.targets[:0]
	for count := d.number(); count > 0 && d.err == nil; count-- {
		value := d.number()
		p.targets = append(p.targets, target{value >> 1, value&1 != 0})
	}
	if p.hop, p.streamKind = (hop{}), broker.Kind(d.number()); p.streamKind != broker.AnyKind {
		p.streamName, p.hop = d.bytes(), d.hop(known)
	}
}
