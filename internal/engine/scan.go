package engine

import (
	"errors"

	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// Scan is work that reads bodies, and so runs beside the engine: a slice of selectors' pass over a
// queue, or else the making of scheduled messages' copies, or a slice of a rewind.
type Scan struct {
	firings *firings
	replays *replayBatch

	source *backlog
	home   message.Home
	work   *queue.Scan
	bodies []store.Body
	// damaged has the messages that could not be read.
	damaged []damage
	// unreadable says that the last of them may be readable later, and that the scan ended there.
	unreadable bool
}

// scanRetryMillis is how long a queue's scans rest after a read that failed.
const scanRetryMillis = 1000

type damage struct {
	position uint64
	err      error
}

// NeedsScan reports whether NextScan may have work.
func (e *Engine) NeedsScan() bool { return e.needsOtherScan() || e.rewinder.hasWork() }

func (e *Engine) needsOtherScan() bool {
	return len(e.scheduler.scannable) > 0 || e.timekeeper.hasWork()
}

// NextScan returns work to Run and give to FinishScan, or nil. Queues take turns.
func (e *Engine) NextScan() *Scan {
	e.rewinder.wentLast = e.rewinder.hasWork() && (!e.rewinder.wentLast || !e.needsOtherScan())
	if e.rewinder.wentLast {
		return e.rewinder.next()
	}
	e.scheduler.firedLast = e.timekeeper.hasWork() && (!e.scheduler.firedLast || len(e.scheduler.scannable) == 0)
	if e.scheduler.firedLast {
		return &Scan{firings: e.timekeeper.next()}
	}
	source := e.scheduler.nextToScan()
	if source == nil {
		return nil
	}
	scan := &Scan{source: source, home: source.home(), work: source.queue.NextScan()}
	scan.bodies = make([]store.Body, len(scan.work.Messages))
	for index, each := range scan.work.Messages {
		scan.bodies[index] = e.Store.Pin(each.Position)
	}
	return scan
}

// Run reads the messages and evaluates the selectors. It does I/O, and touches
// nothing of the engine.
func (s *Scan) Run() {
	if s.firings != nil {
		s.firings.prepare()
		return
	}
	if s.replays != nil {
		s.replays.read()
		return
	}
	view := message.View{Home: s.home}
	changed := message.Overlay{View: &view}
	stopped := false
	for index, each := range s.work.Messages {
		body := &s.bodies[index]
		if !stopped && s.work.IsSpent() {
			stopped = true
			s.work.StopBefore(each.Position)
		}
		if stopped {
			body.Release()
			continue
		}
		wire, err := body.Bytes()
		if err != nil && !errors.Is(err, store.ErrDamaged) {
			stopped, s.unreadable = true, true
			s.work.StopBefore(each.Position)
		}
		if err == nil {
			err = view.Reset(wire)
		}
		switch {
		case err != nil:
			s.damaged = append(s.damaged, damage{each.Position, err})
		case each.Origin != nil || each.Deliveries > 0:
			changed.Changes = message.Changes{}
			NoteChanges(&changed.Changes, &queue.Delivery{Origin: each.Origin, Deliveries: each.Deliveries})
			s.work.Evaluate(each.Position, &changed)
		default:
			s.work.Evaluate(each.Position, &view)
		}
		body.Release()
	}
}

// Work returns the units of work that Run has spent on selectors. They are on no meter, since they hold no lock.
func (s *Scan) Work() int {
	if s.work == nil {
		return 0
	}
	return s.work.Work()
}

// NoteChanges says, in changes that are empty, how a delivery differs from its stored bytes. For its
// remaining time to live, the caller adds Expires and Now.
func NoteChanges(changes *message.Changes, delivery *queue.Delivery) {
	origin := delivery.Origin
	changes.AddDeliveries = delivery.Deliveries
	changes.Returned = delivery.Returned
	changes.FirstForConsumer = delivery.FirstOfGroup
	changes.ClearExpiry = origin != nil
	if origin != nil && origin.Reason != queue.Moved {
		changes.DeadLetter = message.DeadLetter{
			Address: origin.Address, Queue: origin.Queue, Reason: origin.Reason.String(), Time: origin.Time,
			RouteError: origin.Detail, RoutePath: origin.Path,
			RejectCondition: origin.Rejection.Condition, RejectDescription: origin.Rejection.Description,
		}
	}
	if delivery.Remarks != nil {
		changes.Annotations = delivery.Remarks.Annotations
	}
}

// FinishScan takes in the results. A damaged message matches nothing, and is set
// aside when a consumer without a selector gets to it. Any other read is tried again.
func (e *Engine) FinishScan(scan *Scan) {
	if scan.firings != nil {
		e.timekeeper.finish(scan.firings, e.TurnSize)
		return
	}
	if scan.replays != nil {
		e.rewinder.finishBatch(scan.replays)
		return
	}
	for _, each := range scan.damaged {
		e.Logger.Error("a selector could not read a message", "queue", scan.source.Name, "message", each.position, "error", each.err)
	}
	if !scan.source.deleted {
		scan.source.queue.FinishScan(scan.work, TurnSize/2)
		if scan.unreadable {
			scan.source.queue.PostponeScans(e.clock.now + scanRetryMillis)
		}
		e.selectors.review(scan.source)
		scan.source.wake()
	}
}
