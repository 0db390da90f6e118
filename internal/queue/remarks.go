package queue

// Rejection is the error that a consumer gave with the outcome rejected. Either text may be empty.
type Rejection struct {
	Condition, Description string
}

// Size returns the bytes of its texts.
func (r Rejection) Size() int64 { return int64(len(r.Condition) + len(r.Description)) }

// Remarks is what consumers have said of a message. It is replaced and never
// changed, since a snapshot or a delivery may be reading it.
type Remarks struct {
	// Annotations is an encoded AMQP map, which each delivery merges into the message's own.
	Annotations []byte
	// Rejection is set only on the head of a held ordering group.
	Rejection Rejection
}

// remarksBytes is the memory of Remarks besides what it points to.
const remarksBytes = 64

// NewRemarks returns nil if there is nothing to keep.
func NewRemarks(annotations []byte, rejection Rejection) *Remarks {
	if len(annotations) == 0 && rejection == (Rejection{}) {
		return nil
	}
	return &Remarks{annotations, rejection}
}

// Annotations returns the annotations that consumers have added, or nil.
func (a Attempts) Annotations() []byte {
	if a.Remarks == nil {
		return nil
	}
	return a.Remarks.Annotations
}

// Rejection returns why a held message was rejected, if it was.
func (a Attempts) Rejection() Rejection {
	if a.Remarks == nil {
		return Rejection{}
	}
	return a.Remarks.Rejection
}

// LastingRemarks returns the remarks that stay when a message starts afresh, in this queue or another.
func (a Attempts) LastingRemarks() *Remarks {
	if a.Rejection() == (Rejection{}) {
		return a.Remarks
	}
	return NewRemarks(a.Annotations(), Rejection{})
}

// Memory returns the bytes that the remarks take, which is 0 for nil.
func (r *Remarks) Memory() int64 {
	if r == nil {
		return 0
	}
	return remarksBytes + int64(len(r.Annotations)) + r.Rejection.Size()
}

func (q *Queue) chargeRemarks(bytes int64) {
	if bytes != 0 {
		q.remarkBytes += bytes
		q.host.ChargeRemarks(bytes)
	}
}

func (q *Queue) replaceRemarks(position uint64, remarks *Remarks) {
	extra, _ := q.details.Get(position)
	if before := extra.remarks(); before != remarks {
		q.chargeRemarks(remarks.Memory() - before.Memory())
		q.editRare(position).remarks = remarks
	}
}

// Annotate replaces the added annotations of a message that is about to be settled.
func (q *Queue) Annotate(position uint64, annotations []byte) {
	each, _ := q.entries.Get(position)
	before := q.AttemptsOf(position)
	after := before
	after.Remarks = NewRemarks(annotations, Rejection{})
	q.replaceRemarks(position, after.Remarks)
	if each.has(flagDurable) {
		q.host.Count(position, before, after)
	}
}

// RestoreRemarks gives a message the remarks that a checkpoint holds for it.
func (q *Queue) RestoreRemarks(position uint64, remarks *Remarks) {
	if _, found := q.entries.Get(position); found {
		q.replaceRemarks(position, remarks)
	}
}
