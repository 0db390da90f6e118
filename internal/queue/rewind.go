package queue

import (
	"iter"

	"github.com/towline-mq/towline/internal/ordered"
)

// rewound is what rewinds need to know of a queue's messages. A queue has one only while some message is
// displaced or superseded, so its readers take nil.
type rewound struct {
	displacements ordered.Table[uint64]
	// superseded has the messages that a rewind has copied while consumers had them. Whether they still do is
	// not logged, so those that may be waiting are listed for review, and Dispatch has their removal logged.
	superseded, review ordered.Set
}

const (
	rewoundBytes = 256
	// DisplacementMemory is about what a Displacement adds to a message's memory.
	DisplacementMemory = 13
)

func (r *rewound) memory() int64 {
	if r == nil {
		return 0
	}
	return rewoundBytes + r.displacements.Memory() + r.displacements.Spare() + r.superseded.Memory() + r.superseded.Spare() + r.review.Memory() + r.review.Spare()
}

func (r *rewound) snapshot() *rewound {
	if r == nil {
		return nil
	}
	return &rewound{displacements: *r.displacements.Snapshot(), superseded: *r.superseded.Snapshot()}
}

func (r *rewound) displacementOf(position uint64) (displacement uint64) {
	if r != nil {
		displacement, _ = r.displacements.Get(position)
	}
	return displacement
}

func (r *rewound) isSuperseded(position uint64) (found bool) {
	if r != nil {
		_, found = r.superseded.Get(position)
	}
	return found
}

// noteWaiting follows a message's return.
func (r *rewound) noteWaiting(position uint64) {
	if r.isSuperseded(position) {
		r.review.Put(position, struct{}{})
	}
}

func (q *Queue) editRewound() *rewound {
	if q.rewound == nil {
		q.rewound = new(rewound)
	}
	return q.rewound
}

func (q *Queue) addRewound(message *Message) {
	if message.Displacement != 0 {
		q.editRewound().displacements.Put(message.Position, message.Displacement)
	}
	if message.Superseded {
		q.Supersede(message.Position)
	}
}

func (q *Queue) forgetRewound(position uint64) {
	r := q.rewound
	r.displacements.Delete(position)
	if r.superseded.Len() > 0 {
		r.superseded.Delete(position)
		r.review.Delete(position)
	}
	if r.displacements.Len() == 0 && r.superseded.Len() == 0 {
		q.rewound = nil
	}
}

// Supersede says that a message has a copy further back, so that it must go if it ever waits. It may be gone already.
func (q *Queue) Supersede(position uint64) {
	if _, found := q.entries.Get(position); found {
		q.editRewound().superseded.Put(position, struct{}{})
		q.rewound.noteWaiting(position)
	}
}

// dropSuperseded asks for the removal of the superseded messages that wait.
func (q *Queue) dropSuperseded() (more bool) {
	for review := &q.rewound.review; review.Len() > 0; {
		if !q.mayWork() {
			return true
		}
		q.spend(1)
		position, _ := review.First()
		review.Delete(position)
		if q.IsWaiting(position) {
			q.expel(position, Replaced)
		}
	}
	return false
}

// Freeze is Suspend that also stops expiry, so that the queue asks for the removal of no waiting message until Thaw.
func (q *Queue) Freeze() {
	q.frozen = true
	q.Suspend()
}

// Thaw ends a Freeze.
func (q *Queue) Thaw() {
	q.frozen = false
	q.Proceed()
}

// Relocate moves a waiting message to a position above all others, with all that is logged of it but its
// mark. It reports whether the message was there, and overwrites buffer.
func (q *Queue) Relocate(from, to uint64, buffer *Message) bool {
	if !q.Lookup(from, buffer) {
		return false
	}
	buffer.Position = to
	buffer.Displacement += to - from
	buffer.Marked = false
	if q.lastValues != nil {
		buffer.LastValue, _ = q.lastValues.byPosition.Get(from)
	}
	// Its groups keep their owners, since they are never empty.
	q.Add(buffer, nil)
	return q.Remove(from)
}

// Next returns the first message at or after a position, in any state.
func (q *Queue) Next(from uint64) (position uint64, found bool) {
	position, _, found = q.entries.Seek(from)
	return position, found
}

// Displacement returns a message's, which is 0 if it is not there.
func (q *Queue) Displacement(position uint64) uint64 { return q.rewound.displacementOf(position) }

// Displaced yields the messages at or after a position that have a Displacement, with that.
func (q *Queue) Displaced(from uint64) iter.Seq2[uint64, uint64] {
	if q.rewound == nil {
		return func(func(uint64, uint64) bool) {}
	}
	return q.rewound.displacements.From(from)
}

// IsCurrent reports whether a message is there, and not superseded.
func (q *Queue) IsCurrent(position uint64) bool {
	_, found := q.entries.Get(position)
	return found && !q.rewound.isSuperseded(position)
}
