package record

import "github.com/towline-mq/towline/internal/queue"

// Removal takes messages out of a queue: queue, reason, positions.
type Removal struct {
	Queue     uint64
	Reason    queue.Reason
	Positions Spans
}

func (r *Removal) Append(buffer []byte) []byte { return begin(buffer, KindRemove).removal(r) }

func (r *Removal) Decode(data []byte) error {
	d := fieldsOf(data)
	d.removal(r)
	return d.err
}

func (e encoder) removal(r *Removal) encoder {
	return e.number(r.Queue).number(uint64(r.Reason)).spans(r.Positions)
}

func (d *decoder) removal(r *Removal) {
	r.Queue = d.number()
	r.Reason = d.reason()
	r.Positions = d.spans(r.Positions)
}

// Marks says that messages may have been delivered, or with Clear that their
// delivery counts are exact again: queue, final, positions.
type Marks struct {
	Queue uint64
	// Clear makes the record's kind KindUnmark.
	Clear bool
	// Final marks are for pre-settled deliveries. The first release takes them
	// for ordinary ones, and so keeps the messages.
	Final     bool
	Positions Spans
}

func (r *Marks) Append(buffer []byte) []byte {
	kind := KindMark
	if r.Clear {
		kind = KindUnmark
	}
	return begin(buffer, kind).number(r.Queue).flag(r.Final).spans(r.Positions)
}

func (r *Marks) Decode(data []byte) error {
	d := fieldsOf(data)
	r.Clear = KindOf(data) == KindUnmark
	r.Queue = d.number()
	r.Final = d.number() == 1
	r.Positions = d.spans(r.Positions)
	return d.err
}

// Attempts replaces a message's counts: queue, position, attempts, and remarks if there are any.
type Attempts struct {
	Queue, Position uint64
	Attempts        queue.Attempts
}

func (r *Attempts) Append(buffer []byte) []byte {
	e := begin(buffer, KindAttempts).number(r.Queue).number(r.Position).attempts(r.Attempts)
	if r.Attempts.Remarks != nil {
		e = e.remarks(r.Attempts.Remarks)
	}
	return e
}

func (r *Attempts) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Attempts{Queue: d.number(), Position: d.number(), Attempts: d.attempts()}
	if d.more() {
		r.Attempts.Remarks = d.remarks()
	}
	return d.err
}

// Move makes a message a dead letter in another queue: from, position, to, new position, cause, and the
// letter's displacement if it has one.
type Move struct {
	From, Position  uint64
	To, NewPosition uint64
	// Cause has no Address or Queue, since From gives those.
	Cause        queue.Origin
	Displacement uint64
}

func (r *Move) Append(buffer []byte) []byte { return begin(buffer, KindMove).move(r) }

func (e encoder) move(r *Move) encoder {
	e = e.number(r.From).number(r.Position).number(r.To).number(r.NewPosition).cause(&r.Cause)
	if r.Displacement != 0 {
		e = e.number(r.Displacement)
	}
	return e
}

func (r *Move) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Move{From: d.number(), Position: d.number(), To: d.number(), NewPosition: d.number()}
	d.cause(&r.Cause)
	if d.more() {
		r.Displacement = d.number()
	}
	return d.err
}

// Transfer moves a message to the back of another queue, with a new description:
// from, position, reason, to, hop, description.
type Transfer struct {
	From, Position uint64
	// Reason is what the removal is counted as.
	Reason queue.Reason
	To     uint64
	Hop    Hop
	// Message has the new position.
	Message queue.Message
}

func (r *Transfer) Append(buffer []byte) []byte {
	e := begin(buffer, KindTransfer).number(r.From).number(r.Position).number(uint64(r.Reason)).number(r.To)
	return e.hop(r.Hop).description(&r.Message, predecessor{})
}

func (r *Transfer) Decode(data []byte, known Trails) error {
	d := fieldsOf(data)
	*r = Transfer{From: d.number(), Position: d.number(), Reason: d.reason(), To: d.number(), Hop: d.hop(known)}
	d.description(&r.Message, predecessor{})
	return d.err
}
