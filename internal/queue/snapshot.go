package queue

import "github.com/towline-mq/towline/internal/ordered"

// Snapshot is a queue's messages at one moment. Any one goroutine may read it. The zero value has none.
type Snapshot struct {
	entries *ordered.Table[entry]
	details *ordered.Table[detail]
	finals  *ordered.Set
	past    *past
	rewound *rewound
	// lastValues is nil if no message has a key.
	lastValues *ordered.Table[LastValue]
	// pastShare is the memory of the past and the last values, for each byte of the entries.
	pastShare float64
}

// Snapshot freezes the queue's messages without copying them.
func (q *Queue) Snapshot() Snapshot {
	if q.entries.Len() == 0 && q.finals.Len() == 0 {
		return Snapshot{}
	}
	pastShare := float64(q.past.memory()+q.rewound.memory()) / float64(max(q.entries.Memory(), 1))
	frozen := Snapshot{entries: q.entries.Snapshot(), details: q.details.Snapshot(), finals: q.finals.Snapshot(), past: q.past.snapshot(), pastShare: pastShare}
	frozen.rewound = q.rewound.snapshot()
	if q.lastValues != nil {
		frozen.lastValues = q.lastValues.byPosition.Snapshot()
		frozen.pastShare += float64(frozen.lastValues.Len()*lastValueBytes) / float64(max(q.entries.Memory(), 1))
	}
	return frozen
}

// Orphaned returns about the bytes that only a snapshot of the queue keeps alive.
func (q *Queue) Orphaned(snapshot Snapshot) int64 {
	if snapshot.entries == nil {
		return 0
	}
	entries := q.entries.Orphaned(snapshot.entries)
	return entries + int64(float64(entries)*snapshot.pastShare) + q.details.Orphaned(snapshot.details)
}

// FinalMarks returns the messages that have a final mark, in order.
func (s Snapshot) FinalMarks() []uint64 {
	if s.finals == nil {
		return nil
	}
	return appendKeys(nil, s.finals)
}

// Durable yields the durable messages in order. Each is valid until the next.
func (s Snapshot) Durable(yield func(*Message) bool) {
	if s.entries == nil {
		return
	}
	var message Message
	for position, each := range s.entries.All() {
		if !each.has(flagDurable) {
			continue
		}
		var extra detail
		if each.has(flagDetailed) {
			extra, _ = s.details.Get(position)
		}
		message.fill(position, each, extra, s.past)
		message.Displacement, message.Superseded = s.rewound.displacementOf(position), s.rewound.isSuperseded(position)
		if s.lastValues != nil {
			message.LastValue, _ = s.lastValues.Get(position)
		}
		if !yield(&message) {
			return
		}
	}
}
