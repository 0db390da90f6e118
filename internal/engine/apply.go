package engine

import (
	"fmt"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// Apply makes a stored record part of the state. It reads no clock and no
// configuration, so a replay arrives at the same state.
func (e *Engine) Apply(record store.Record) error {
	if len(record.Data) == 0 {
		return errShortRecord
	}
	// A live record was appended by this run, which has made some of its changes already.
	live := record.Sequence != 0
	if live {
		e.log.applied = record.Sequence
	}
	fields := decoder{rest: record.Data[1:]}
	switch kind := recordKind(record.Data[0]); kind {
	case recordPublish:
		if fields.publication(&e.applying, e.trails); fields.err == nil {
			e.enter(&e.applying, record.Body, live)
		}
	case recordRemove:
		e.applyRemovals(&fields, live)
	case recordMark, recordUnmark:
		e.applyMarks(&fields, kind == recordMark)
	case recordAttempts:
		target, position, attempts := e.destination(fields.number()), fields.number(), fields.attempts()
		if len(fields.rest) > 0 {
			attempts.Remarks = fields.remarks()
		}
		if target != nil {
			target.applyCount(position, attempts, live)
		}
	case recordMove:
		e.applyMove(&fields, live)
	case recordTransfer:
		e.applyTransfer(&fields, live)
	case recordForward:
		e.applyForward(&fields, live)
	case recordSeen:
		if fields.publication(&e.applying, e.trails); e.applying.hop.trail != nil {
			e.noteSeen(&e.applying, live)
		}
	case recordAdvert:
		if !live {
			return e.applyAdvert(&fields)
		}
	case recordPause:
		e.applyPause(&fields)
	case recordStage:
		e.applyStage(&fields)
	case recordCommit:
		e.applyCommit(&fields, live)
	case recordDiscard:
		e.applyDiscard(fields.number(), live)
	case recordCreate:
		return e.applyCreate(&fields, live)
	case recordDelete:
		e.applyDelete(fields.number(), live)
	case recordRefilter:
		return e.applyRefilter(&fields, live)
	case recordStart:
		e.nextID = max(e.nextID, fields.number())
		e.applyBoundary(true, live)
	case recordStop:
		e.applyBoundary(false, live)
	default:
		return fmt.Errorf("a record is of the unknown kind %d", kind)
	}
	return fields.err
}

// Applied is called by the store after a batch; Step does what follows from it.
func (e *Engine) Applied() {}

// destination returns the queue or subscription with this id, or nil.
func (e *Engine) destination(id uint64) *destination {
	if found, _ := e.byID.Get(id); found != nil && found.queue != nil {
		return found
	}
	return nil
}

// enter puts a message into its queues, which take over the one reference that
// its body has. wire is nil if it is not at hand.
func (e *Engine) enter(p *publication, wire []byte, live bool) {
	added := &p.message
	e.nextID = max(e.nextID, added.Position)
	if p.keyOwner != 0 {
		if owner, found := e.byID.Get(p.keyOwner); found {
			e.rememberKey(owner, p.key, p.keyWindow)
		}
	}
	if p.hop.trail != nil {
		e.noteSeen(p, live)
	}
	var source filter.Source
	durable, entered := added.Durable, 0
	for _, each := range p.targets {
		target := e.destination(each.id)
		if target == nil {
			continue
		}
		if source == nil && wire != nil && target.queue.WantsSource() && e.view.Reset(wire) == nil {
			source = &e.view
		}
		added.Durable = durable && target.durable
		added.Marked = each.marked && added.Durable
		e.add(target, added, source, p.hop, live)
		if entered++; live {
			target.coming.add(-1, added.Size)
		}
	}
	e.share(added.Position, entered)
}

// add keeps place only in a relay or an outbox.
func (e *Engine) add(target *destination, added *queue.Message, source filter.Source, place hop, live bool) {
	target.queue.Add(added, source)
	if place.trail != nil && target.carries != broker.AnyKind {
		target.hops.Put(added.Position, place)
	}
	if target.Wake(); live {
		target.counters.Enqueued++
	}
}

// share turns a body's one reference into one for each of its users.
func (e *Engine) share(body uint64, users int) {
	if users == 0 {
		e.Store.Release(body)
	} else if users > 1 {
		e.Store.Retain(body, users-1)
	}
}

func (e *Engine) applyMarks(fields *decoder, marked bool) {
	target, final := e.destination(fields.number()), fields.number() == uint64(finalMark)
	for position := range fields.positions {
		switch {
		case target == nil:
		case final:
			target.queue.SetFinalMark(position)
		default:
			target.queue.SetMark(position, marked)
		}
	}
}

func (e *Engine) applyRemovals(fields *decoder, live bool) {
	source, reason := e.destination(fields.number()), fields.reason()
	for position := range fields.positions {
		if source != nil {
			e.remove(source, position, reason, live)
		}
	}
}

func (e *Engine) remove(source *destination, position uint64, reason queue.Reason, live bool) {
	if !source.queue.Remove(position) {
		return
	}
	e.Store.Release(position)
	if source.hops.Len() > 0 {
		source.hops.Delete(position)
	}
	if source.Wake(); live {
		source.counters.Removed[reason]++
	}
}

// applyBoundary ends the transactions and deliveries of a run.
func (e *Engine) applyBoundary(maybeCrashed, live bool) {
	for _, transaction := range sortedKeys(e.staged) {
		e.applyDiscard(transaction, false)
	}
	for _, each := range e.byID.All() {
		if each.queue != nil {
			for _, position := range each.queue.FinalMarks() {
				e.remove(each, position, queue.Acknowledged, live)
			}
			each.queue.ResolveMarks(maybeCrashed)
			each.queue.NoteReturned()
			each.Wake()
		}
	}
}
