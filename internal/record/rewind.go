package record

import (
	"iter"

	"github.com/towline-mq/towline/internal/queue"
)

// RewindStep gives one message its place in a rewound queue. It moves one that waits there: its position.
// Or it replays a retained one: 0, log, the body's distance from the description's position, superseded, description.
type RewindStep struct {
	// Moved is the position of the message that waits, or 0.
	Moved uint64
	// Body is the position that the replayed message has in Log.
	Log, Body uint64
	// Superseded is the position of a copy that a consumer has, or 0.
	Superseded uint64
	// Message has the position at which it was published.
	Message queue.Message
}

// RewindPart is some steps of a rewind that has yet to take effect: queue, and steps to the end. It is kept
// as it is logged.
type RewindPart []byte

// RewindPartWriter makes a KindRewindPart record.
type RewindPartWriter struct {
	Part     RewindPart
	previous predecessor
}

// BeginRewindPart starts the record in a buffer.
func BeginRewindPart(buffer []byte, queueID uint64) RewindPartWriter {
	return RewindPartWriter{Part: RewindPart(begin(buffer, KindRewindPart).number(queueID))}
}

// Add appends a step.
func (w *RewindPartWriter) Add(step *RewindStep) {
	e := encoder(w.Part).number(step.Moved)
	if step.Moved == 0 {
		e = e.number(step.Log).number(step.Body-step.Message.Position).number(step.Superseded).description(&step.Message, w.previous)
		w.previous = predecessorOf(&step.Message)
	}
	w.Part = RewindPart(e)
}

// Each visits the steps of a record or of a BlockRewindPart. visit must not keep its argument.
func (p RewindPart) Each(visit func(*RewindStep)) error {
	d := fieldsOf(p)
	d.number()
	var step RewindStep
	var previous predecessor
	for d.more() {
		step = RewindStep{Moved: d.number()}
		if step.Moved == 0 {
			step.Log, step.Body, step.Superseded = d.number(), d.number(), d.number()
			d.description(&step.Message, previous)
			step.Body += step.Message.Position
			previous = predecessorOf(&step.Message)
		}
		if d.err == nil {
			visit(&step)
		}
	}
	return d.err
}

// Queue returns the queue of a part.
func (p RewindPart) Queue() uint64 {
	d := fieldsOf(p)
	return d.number()
}

// RewindPart writes a part of a rewind that has yet to take effect.
func (w *CheckpointWriter) RewindPart(part RewindPart) {
	w.write(append(w.begin(BlockRewindPart), part[1:]...))
}

// Rewind carries out the steps of a queue's parts: queue, steps, through, first position.
type Rewind struct {
	Queue uint64
	// Steps is how many there are. If a salvage has lost any, none is carried out.
	Steps uint64
	// The step with index i gets the position FirstPosition+i. The messages that have come after the position
	// Through have no steps, and move behind those with their distances kept.
	Through, FirstPosition uint64
}

// Shift returns how far the messages after Through move.
func (r *Rewind) Shift() uint64 { return r.FirstPosition + r.Steps - r.Through - 1 }

// LastPosition returns the highest position that the rewind may give.
func (r *Rewind) LastPosition() uint64 { return r.FirstPosition - 1 + r.Shift() }

func (r *Rewind) Append(buffer []byte) []byte {
	return begin(buffer, KindRewind).number(r.Queue).number(r.Steps).number(r.Through).number(r.FirstPosition)
}

func (r *Rewind) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Rewind{Queue: d.number(), Steps: d.number(), Through: d.number(), FirstPosition: d.number()}
	return d.err
}

// Abandon drops the parts of a queue's rewind: queue.
type Abandon struct{ Queue uint64 }

func (r *Abandon) Append(buffer []byte) []byte { return begin(buffer, KindAbandon).number(r.Queue) }

func (r *Abandon) Decode(data []byte) error {
	d := fieldsOf(data)
	r.Queue = d.number()
	return d.err
}

// Provenance is what a rewind must know of a retained message and its index does not say. Most have none.
type Provenance struct {
	// Displacement and Sender are as in its description, and Arrived is when it was published.
	Displacement, Sender uint64
	Arrived              int64
}

// Provenances writes those of a log's messages, after its Destination: for each a distance in position, and its fields.
func (w *CheckpointWriter) Provenances(all iter.Seq2[uint64, Provenance]) {
	var previous uint64
	block := w.begin(BlockProvenances)
	for position, each := range all {
		block = block.number(position - previous).number(each.Displacement).number(each.Sender).signed(each.Arrived)
		previous = position
		if len(block) >= BlockSize {
			w.write(block)
			block, previous = w.begin(BlockProvenances), 0
		}
	}
	if len(block) > 1 {
		w.write(block)
	}
}

// EachProvenance visits those of a BlockProvenances.
func EachProvenance(block []byte, visit func(position uint64, of Provenance)) error {
	d := fieldsOf(block)
	for position := uint64(0); d.more(); {
		position += d.number()
		each := Provenance{Displacement: d.number(), Sender: d.number(), Arrived: d.signed()}
		if d.err == nil {
			visit(position, each)
		}
	}
	return d.err
}
