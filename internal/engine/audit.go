package engine

import (
	"container/list"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/record"
)

const (
	// About the memory, in bytes, of a producer in a table, and of one run of its sequences.
	auditedBytes = 192
	runBytes     = 16
	// maxAuditBytes bounds each table, since a checkpoint copies one in a turn.
	maxAuditBytes = 4 << 20
	// maxRuns is how many runs of consecutive sequences a producer keeps. It forgets the lowest.
	maxRuns = 1024
	// maxEvictions bounds the work of one send. It is enough to make room for what that adds.
	maxEvictions = 128
)

// audits knows which sends of each identified producer are stored, so that a send whose confirmation was
// lost can come again and be stored once.
//
// It has the sequences themselves, and not the highest, since an earlier send may be refused or blocked
// while a later one is stored. Whatever it does not have is taken, so forgetting never loses a message.
//
// It has no records of its own. A sequence is in its message's record, and a producer that is forgotten
// is named in the next such record.
type audits struct {
	memory *memoryBudget
	// taken changes as sends are accepted, and stored as their durable records are applied.
	taken, stored sequenceTable
	// forgotten has the producers that the log still has, and taken does not.
	forgotten []broker.ProducerID
}

func newAudits(memory *memoryBudget) *audits {
	return &audits{memory: memory, taken: sequenceTable{memory: memory}, stored: sequenceTable{memory: memory}}
}

// Identify has a producer's sends audited, if they have a Sequence. Producers with one id share their sequences.
func (p *Producer) Identify(id broker.ProducerID) { p.identity = id }

// ForgetProducer is for a producer that will send nothing again.
func (e *Engine) ForgetProducer(id broker.ProducerID) { e.publisher.audits.forget(id) }

// isRepeat reports whether a send has been accepted before. Its record may still be on its way.
func (a *audits) isRepeat(send *submission) bool {
	return send.Sequence != 0 && a.taken.has(send.producer.identity, send.Sequence)
}

// take notes an accepted send, and fills in what its record must say. That is nothing unless it is durable.
func (a *audits) take(id broker.ProducerID, sequence uint64, durable bool, logged *record.Audit) {
	producer := a.taken.add(id, sequence)
	share := min(a.memory.Capacity/32, maxAuditBytes)
	for evicted := 0; evicted < maxEvictions && a.taken.size > share && a.taken.oldest() != producer; evicted++ {
		a.forget(a.taken.oldest().id)
	}
	if durable {
		producer.logged = true
		*logged = record.Audit{Sequence: sequence, Producer: id, Forgotten: a.forgotten}
		a.forgotten = nil
	}
}

func (a *audits) forget(id broker.ProducerID) {
	if removed := a.taken.remove(id); removed != nil && removed.logged {
		a.forgotten = append(a.forgotten, id)
	}
}

// apply takes the audit of an applied record. The run that appended it has changed taken already.
func (a *audits) apply(logged *record.Audit, live bool) {
	a.stored.apply(logged)
	if !live {
		a.taken.apply(logged)
	}
}

func (a *audits) restore(producers []record.Audited) {
	for _, each := range producers {
		a.stored.restore(each)
		a.taken.restore(each)
	}
}

// sequenceTable has producers' sequences, and charges for them.
type sequenceTable struct {
	memory *memoryBudget

	byID map[broker.ProducerID]*audited
	// byAge has each *audited, and first the one whose last send is oldest.
	byAge list.List
	size  int64
}

// audited is one producer in a table.
type audited struct {
	id        broker.ProducerID
	place     *list.Element
	sequences numberSet
	// logged says that a durable record names it.
	logged bool
	size   int64
}

func (t *sequenceTable) has(id broker.ProducerID, sequence uint64) bool {
	found := t.byID[id]
	return found != nil && found.sequences.has(sequence)
}

// oldest needs a table that is not empty.
func (t *sequenceTable) oldest() *audited {
	first, _ := t.byAge.Front().Value.(*audited)
	return first
}

func (t *sequenceTable) add(id broker.ProducerID, sequence uint64) *audited {
	producer := t.touch(id)
	set := &producer.sequences
	set.add(sequence)
	if len(set.spans) > maxRuns {
		set.spans = slices.Delete(set.spans, 0, 1)
	}
	t.recharge(producer)
	return producer
}

func (t *sequenceTable) apply(logged *record.Audit) {
	for _, id := range logged.Forgotten {
		t.remove(id)
	}
	t.add(logged.Producer, logged.Sequence).logged = true
}

func (t *sequenceTable) restore(saved record.Audited) {
	producer := t.touch(saved.Producer)
	producer.logged = true
	producer.sequences.spans = slices.Clone(saved.Sequences)
	t.recharge(producer)
}

// touch returns a producer, added if need be, as the newest.
func (t *sequenceTable) touch(id broker.ProducerID) *audited {
	found := t.byID[id]
	if found != nil {
		t.byAge.MoveToBack(found.place)
		return found
	}
	if t.byID == nil {
		t.byID = map[broker.ProducerID]*audited{}
	}
	found = &audited{id: id}
	found.place = t.byAge.PushBack(found)
	t.byID[id] = found
	return found
}

// remove returns nil for a producer that the table does not have.
func (t *sequenceTable) remove(id broker.ProducerID) *audited {
	producer := t.byID[id]
	if producer == nil {
		return nil
	}
	t.byAge.Remove(producer.place)
	delete(t.byID, id)
	if len(t.byID) == 0 {
		t.byID = nil
	}
	t.resize(producer, 0)
	return producer
}

func (t *sequenceTable) recharge(producer *audited) {
	t.resize(producer, auditedBytes+runBytes*int64(cap(producer.sequences.spans)))
}

func (t *sequenceTable) resize(producer *audited, size int64) {
	t.size += size - producer.size
	t.memory.recharge(budget.Keys, &producer.size, size)
}

// freeze returns a copy for a checkpoint, oldest first.
func (t *sequenceTable) freeze() []record.Audited {
	frozen := make([]record.Audited, 0, len(t.byID))
	runs := make(record.Spans, 0, len(t.byID))
	for place := t.byAge.Front(); place != nil; place = place.Next() {
		each, _ := place.Value.(*audited)
		start := len(runs)
		runs = append(runs, each.sequences.spans...)
		frozen = append(frozen, record.Audited{Producer: each.id, Sequences: runs[start:]})
	}
	return frozen
}
