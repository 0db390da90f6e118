package record

import "github.com/towline-mq/towline/internal/queue"

// Inclusion adds a subscription to some of a transaction's staged sends: transaction, queue, and to the
// end each send's index and whether it has a last value there, with that key as a text.
type Inclusion struct {
	Transaction, Queue uint64
	// Sends is by ascending index.
	Sends []IncludedSend
}

// IncludedSend has a zero key unless the message is a last value in the subscription.
type IncludedSend struct {
	Index uint64
	Key   queue.LastValueKey
}

func (r *Inclusion) Append(buffer []byte) []byte {
	e := begin(buffer, KindInclusion).number(r.Transaction).number(r.Queue)
	for _, each := range r.Sends {
		hasKey := each.Key != queue.LastValueKey{}
		e = e.number(each.Index).flag(hasKey)
		if hasKey {
			e = e.bytes(each.Key[:])
		}
	}
	return e
}

func (r *Inclusion) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Inclusion{Transaction: d.number(), Queue: d.number()}
	for d.more() {
		read := IncludedSend{Index: d.number()}
		if d.flag() {
			copy(read.Key[:], d.bytes())
		}
		r.Sends = append(r.Sends, read)
	}
	return d.err
}

// Include adds an entry, with its last-value key unless that is zero.
func (p *Publication) Include(queueID uint64, key queue.LastValueKey) {
	described := &p.Message
	if key != (queue.LastValueKey{}) && !described.LastValue.IsSet() {
		p.BeginLastValues(key)
	}
	p.Entries = append(p.Entries, Entry{Queue: queueID})
	if described.LastValue.IsSet() {
		p.LastValueKeys = append(p.LastValueKeys, key)
	}
}
