package record

import "slices"

// Stage is a send in an open transaction: transaction, index in it, publication.
type Stage struct {
	Transaction, Index uint64
	Publication        Publication
}

func (r *Stage) Append(buffer []byte) []byte { return begin(buffer, KindStage).stage(r) }

func (e encoder) stage(r *Stage) encoder {
	return e.number(r.Transaction).number(r.Index).publication(&r.Publication)
}

// Decode reads a BlockStaged too.
func (r *Stage) Decode(data []byte) error {
	d := fieldsOf(data)
	r.Transaction = d.number()
	r.Index = d.number()
	d.publication(&r.Publication, nil)
	return d.err
}

// StagedSends keeps one transaction's sends as compactly as they were logged:
// for each, its index and its publication. It is only appended to, so a
// checkpoint can share it.
type StagedSends []byte

// With adds the bytes of a Stage that has been decoded without an error.
func (s StagedSends) With(stage []byte) StagedSends {
	d := fieldsOf(stage)
	d.number()
	return append(s, d.rest()...)
}

// Each reads the sends one by one into p, and visits each one's index.
func (s StagedSends) Each(p *Publication, visit func(index uint64)) {
	d := decoder{data: s}
	for d.more() {
		index := d.number()
		d.publication(p, nil)
		visit(index)
	}
}

// Next reads the first send into p, and returns its index and the sends after it. There must be one.
func (s StagedSends) Next(p *Publication) (index uint64, rest StagedSends) {
	d := decoder{data: s}
	index = d.number()
	d.publication(p, nil)
	return index, d.rest()
}

// Commit gives a transaction's sends their places and removes what it consumed:
// transaction, first position, time, sends, repeats, marked, and removals to the end.
type Commit struct {
	Transaction uint64
	// The send with index i gets the position FirstPosition+i, and arrives at Time.
	FirstPosition uint64
	Time          int64
	Sends         uint64
	// Repeats has the indexes of the sends that are duplicates, ascending.
	Repeats Spans
	// Marked has the ids of the queues in which the new messages are marked, ascending.
	Marked   Spans
	Removals []Removal
}

// AddRemoval appends a removal that has no positions yet, in the memory of an
// earlier one if there is any. The caller sets its queue and its reason.
func (r *Commit) AddRemoval() *Removal {
	count := len(r.Removals)
	r.Removals = slices.Grow(r.Removals, 1)[:count+1]
	added := &r.Removals[count]
	added.Positions = added.Positions[:0]
	return added
}

func (r *Commit) Append(buffer []byte) []byte { return begin(buffer, KindCommit).commit(r) }

func (e encoder) commit(r *Commit) encoder {
	e = e.number(r.Transaction).number(r.FirstPosition).signed(r.Time).number(r.Sends)
	e = e.spans(r.Repeats).spans(r.Marked)
	for index := range r.Removals {
		e = e.removal(&r.Removals[index])
	}
	return e
}

func (r *Commit) Decode(data []byte) error {
	d := fieldsOf(data)
	d.commit(r)
	return d.err
}

func (d *decoder) commit(r *Commit) {
	*r = Commit{
		Transaction: d.number(), FirstPosition: d.number(), Time: d.signed(), Sends: d.number(),
		Repeats: d.spans(r.Repeats), Marked: d.spans(r.Marked), Removals: r.Removals[:0],
	}
	for d.more() {
		d.removal(r.AddRemoval())
	}
}

// Discard drops a transaction's sends: transaction.
type Discard struct{ Transaction uint64 }

func (r *Discard) Append(buffer []byte) []byte {
	return begin(buffer, KindDiscard).number(r.Transaction)
}

func (r *Discard) Decode(data []byte) error {
	d := fieldsOf(data)
	r.Transaction = d.number()
	return d.err
}
