package queue

// What a message takes outside the tables that count for themselves, in bytes.
const (
	// readyBytes is charged in every state, so that a message which returns takes no more.
	readyBytes = 4
	rareBytes  = 64 // with a consumer that it is barred from
)

// BindingMemory returns the part of Memory that groups with exact owners take.
func (q *Queue) BindingMemory() int64 { return q.exactBytes }

// Memory returns the bytes that the queue's indexes take. It is 0 for a queue with no message and no group.
func (q *Queue) Memory() int64 {
	messages := q.entries.Memory() + int64(q.entries.Len())*readyBytes + q.details.Memory() + q.rares*rareBytes + q.past.memory() + q.remarkBytes
	sets := q.delays.memory() + q.expiries.memory() + q.finals.Memory() + q.barred.Memory() + q.pinned.Memory() + q.recounted.Memory()
	groups := q.lineBytes + int64(len(q.buckets)*bucketBytes+q.bucketOwners*bucketOwnerBytes)
	return messages + sets + groups + q.lastValues.memory() + q.rewound.memory()
}

// Spare returns about the bytes that the queue keeps from messages that have gone, to save allocating them again.
func (q *Queue) Spare() int64 {
	// A third as much as the entries' lies in the ready set.
	return q.entries.Spare()*4/3 + q.details.Spare() + q.finals.Spare() + q.delays.byTime.Spare() + q.expiries.byTime.Spare()
}

// Tidy gives back the Spare.
func (q *Queue) Tidy() {
	q.entries.Trim()
	q.details.Trim()
	q.finals.Trim()
	q.barred.Trim()
	q.pinned.Trim()
	q.delays.byTime.Trim()
	q.expiries.byTime.Trim()
	q.everything.ready.trim()
}

func (r *readySet) trim() {
	for _, level := range r.levels {
		if level != nil {
			level.Trim()
		}
	}
}
