package engine

import (
	"container/list"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/record"
)

const (
	// About the memory, in bytes, of a producer in the table, and of one run of its sequences.
	auditedBytes = 256
	runBytes     = 16
	// maxAuditBytes bounds the table, which a checkpoint copies in one turn.
	maxAuditBytes = 8 << 20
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
// The table has no records of its own. A sequence is in its message's record, and a producer that is
// forgotten is named in the next such record.
type audits struct {
	memory *memoryBudget

	byID map[broker.ProducerID]*audited
	// byAge has each *audited, and first the one whose last send is oldest.
	byAge list.List
	size  int64
	// forgotten has the producers that the log still has, and the table does not.
	forgotten []broker.ProducerID
}

// audited is one producer in the table.
type audited struct {
	id    broker.ProducerID
	place *list.Element
	// taken has the sequences that were accepted, and stored those whose durable records are applied.
	taken, stored numberSet
	// logged says that a durable record names it.
	logged bool
	size   int64
}

// Identify has a producer's sends audited, if they have a Sequence. Producers with one id share their sequences.
func (p *Producer) Identify(id broker.ProducerID) { p.identity = id }

// ForgetProducer is for a producer that will send nothing again.
func (e *Engine) ForgetProducer(id broker.ProducerID) {
	if found := e.publisher.audits.byID[id]; found != nil {
		e.publisher.audits.forget(found)
	}
}

// isRepeat reports whether a send has been accepted before. Its record may still be on its way.
func (a *audits) isRepeat(send *submission) bool {
	return send.Sequence != 0 && a.has(send.producer.identity, send.Sequence)
}

func (a *audits) has(id broker.ProducerID, sequence uint64) bool {
	found := a.byID[id]
	return found != nil && found.taken.has(sequence)
}

// take notes an accepted send, and fills in what its record must say. That is nothing unless it is durable.
func (a *audits) take(id broker.ProducerID, sequence uint64, durable bool, logged *record.Audit) {
	producer := a.touch(id)
	addSequence(&producer.taken, sequence)
	a.recharge(producer)
	a.evict(producer)
	if durable {
		producer.logged = true
		*logged = record.Audit{Sequence: sequence, Producer: id, Forgotten: a.forgotten}
		a.forgotten = nil
	}
}

// evict forgets the oldest producers while the table is over its share.
func (a *audits) evict(except *audited) {
	share := min(a.memory.Capacity/16, maxAuditBytes)
	for range maxEvictions {
		oldest, _ := a.byAge.Front().Value.(*audited)
		if a.size <= share || oldest == except {
			return
		}
		a.forget(oldest)
	}
}

func (a *audits) forget(producer *audited) {
	if producer.logged {
		a.forgotten = append(a.forgotten, producer.id)
	}
	a.remove(producer)
}

// apply takes the audit of an applied record.
func (a *audits) apply(logged *record.Audit, live bool) {
	producer := a.byID[logged.Producer]
	if !live {
		for _, id := range logged.Forgotten {
			if found := a.byID[id]; found != nil {
				a.remove(found)
			}
		}
		producer = a.touch(logged.Producer)
		addSequence(&producer.taken, logged.Sequence)
	}
	// A producer may be forgotten while its record is on its way.
	if producer != nil {
		producer.logged = true
		addSequence(&producer.stored, logged.Sequence)
		a.recharge(producer)
	}
}

func addSequence(to *numberSet, sequence uint64) {
	to.add(sequence)
	if len(to.spans) > maxRuns {
		to.spans = slices.Delete(to.spans, 0, 1)
	}
}

// touch returns a producer, added if need be, as the newest.
func (a *audits) touch(id broker.ProducerID) *audited {
	found := a.byID[id]
	if found != nil {
		a.byAge.MoveToBack(found.place)
		return found
	}
	if a.byID == nil {
		a.byID = map[broker.ProducerID]*audited{}
	}
	found = &audited{id: id}
	found.place = a.byAge.PushBack(found)
	a.byID[id] = found
	return found
}

func (a *audits) remove(producer *audited) {
	a.byAge.Remove(producer.place)
	delete(a.byID, producer.id)
	if len(a.byID) == 0 {
		a.byID = nil
	}
	a.resize(producer, 0)
}

func (a *audits) recharge(producer *audited) {
	a.resize(producer, auditedBytes+runBytes*int64(cap(producer.taken.spans)+cap(producer.stored.spans)))
}

func (a *audits) resize(producer *audited, size int64) {
	a.size += size - producer.size
	a.memory.recharge(budget.Keys, &producer.size, size)
}

// freeze returns what is stored, oldest first.
func (a *audits) freeze() []record.Audited {
	frozen := make([]record.Audited, 0, len(a.byID))
	runs := make(record.Spans, 0, len(a.byID))
	for place := a.byAge.Front(); place != nil; place = place.Next() {
		each, _ := place.Value.(*audited)
		if start := len(runs); len(each.stored.spans) > 0 {
			runs = append(runs, each.stored.spans...)
			frozen = append(frozen, record.Audited{Producer: each.id, Sequences: runs[start:]})
		}
	}
	return frozen
}

func (a *audits) restore(producers []record.Audited) {
	for _, each := range producers {
		producer := a.touch(each.Producer)
		producer.logged = true
		producer.stored.spans = each.Sequences
		producer.taken.spans = slices.Clone(each.Sequences)
		a.recharge(producer)
	}
}
