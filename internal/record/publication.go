package record

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// DuplicateKey is the digest of a sender's duplicate key.
type DuplicateKey [16]byte

// KeyClaim is a send's duplicate key, at the destination that it was sent to.
type KeyClaim struct {
	// Owner is that destination's id, or 0 if the send has no key.
	Owner uint64
	// Window is how many keys the destination remembers from now on.
	Window int
	Key    DuplicateKey
}

// Entry is one queue that a message enters.
type Entry struct {
	Queue uint64
	// Marked says that the message may be delivered there with no further record.
	Marked bool
}

// Publication is a send as it is logged. It names the queues that the message
// enters, so that a replay evaluates no filter.
//
// The fields are: description, durable; the key's owner, and unless that is 0 its
// window and the key as a text; the number of entries, each its queue shifted
// left over its mark; their keys, if the description has a last value; the routed kind, and
// unless that is 0 the routed name and the hop.
// A KindPublish record may end with options, each its number and its fields.
type Publication struct {
	Message queue.Message
	Claim   KeyClaim
	Entries []Entry
	// LastValueKeys has a key for each entry, or zero, since each queue may go by another property. It is
	// empty unless Message has a LastValue.
	LastValueKeys []queue.LastValueKey
	// For a message from another broker: the destination that its origin numbered
	// it for, and its hop, with no times. For any other, RoutedKind is AnyKind.
	RoutedKind broker.Kind
	RoutedName []byte
	Hop        Hop
	// Audit is an option, so a staged send has none.
	Audit Audit
}

const optionAudit = 1

// Append writes a KindPublish record.
func (p *Publication) Append(buffer []byte) []byte {
	e := begin(buffer, KindPublish).publication(p)
	if p.Audit.Sequence != 0 {
		e = e.number(optionAudit).audit(&p.Audit)
	}
	return e
}

// AppendSeen writes a KindSeen record.
func (p *Publication) AppendSeen(buffer []byte) []byte { return begin(buffer, KindSeen).publication(p) }

// Decode reads either kind.
func (p *Publication) Decode(data []byte, known Trails) error {
	d := fieldsOf(data)
	d.publication(p, known)
	p.Audit.Sequence = 0
	if d.more() && d.number() == optionAudit {
		d.audit(&p.Audit)
	}
	return d.err
}

func (e encoder) publication(p *Publication) encoder {
	e = e.description(&p.Message, predecessor{}).flag(p.Message.Durable).number(p.Claim.Owner)
	if p.Claim.Owner != 0 {
		e = e.number(uint64(p.Claim.Window)).bytes(p.Claim.Key[:])
	}
	e = e.number(uint64(len(p.Entries)))
	for _, each := range p.Entries {
		e = e.number(each.Queue<<1 | bit(each.Marked, 1))
	}
	if p.Message.LastValue.IsSet() {
		e = e.entryKeys(p)
	}
	e = e.number(uint64(p.RoutedKind))
	if p.RoutedKind != broker.AnyKind {
		e = e.bytes(p.RoutedName).hop(p.Hop)
	}
	return e
}

func (d *decoder) publication(p *Publication, known Trails) {
	p.Message = queue.Message{}
	d.description(&p.Message, predecessor{})
	p.Message.Durable = d.flag()
	p.Claim = KeyClaim{}
	p.Claim.Owner = d.number()
	if p.Claim.Owner != 0 {
		p.Claim.Window = int(d.number())
		copy(p.Claim.Key[:], d.bytes())
	}
	p.Entries = p.Entries[:0]
	for count := d.number(); count > 0 && d.err == nil; count-- {
		value := d.number()
		p.Entries = append(p.Entries, Entry{Queue: value >> 1, Marked: value&1 != 0})
	}
	p.LastValueKeys = p.LastValueKeys[:0]
	if p.Message.LastValue.IsSet() {
		d.entryKeys(p)
	}
	p.RoutedKind = broker.Kind(d.number())
	if p.RoutedKind == broker.AnyKind {
		p.RoutedName = nil
		p.Hop = Hop{}
		return
	}
	p.RoutedName = d.bytes()
	p.Hop = d.hop(known)
}
