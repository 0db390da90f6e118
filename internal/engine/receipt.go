package engine

// Receipt says where a confirmed message is retained. One that is Delayed has no offset yet, and only its Position.
type Receipt struct {
	Position  uint64
	Partition int
	Offset    uint64
	Delayed   bool
}

// WantReceipts has the topics that a producer sends to retain their messages, and gives each send that
// is stored its own Confirmed event, with a Receipt. In a transaction that comes with the commit, for the first such send.
// Each of its messages must name its topic, which spares the engine reading them.
func (p *Producer) WantReceipts() { p.receipts = true }

// expectedReceipt is a Receipt whose record may not be applied yet.
type expectedReceipt struct {
	Receipt
	log *topicLog
	// index is the send's place in its transaction, until the commit gives it a position.
	index uint64
}

// expectReceipt follows encode. It returns nil unless the send's producer wants a receipt, and the send enters a log.
func (p *publisher) expectReceipt(send *submission, backlogs []*backlog) *expectedReceipt {
	if !send.producer.receipts {
		return nil
	}
	for _, each := range backlogs {
		if log := each.asLog(); log != nil {
			return &expectedReceipt{Receipt: Receipt{Position: p.stage.Publication.Message.Position}, log: log, index: p.stage.Index}
		}
	}
	return nil
}

// isAwaited reports whether the message stands behind a commit that is being placed.
func (r *expectedReceipt) isAwaited() bool { return r.log.awaits(r.Position) }

func (r *expectedReceipt) complete() *Receipt {
	place, found := r.log.index.Find(r.Position)
	r.Partition, r.Offset, r.Delayed = place.Partition, place.Offset, !found
	return &r.Receipt
}
