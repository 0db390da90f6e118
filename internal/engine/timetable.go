package engine

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// timetable is the role of the backlog that keeps the scheduled messages for one address. No consumer
// reads it. Each message is delayed until its next time, and its count of deliveries is that of its
// times so far. So transactions, checkpoints and an operator's commands take a schedule for any other
// message. The timekeeper sends the copies.
type timetable struct {
	*backlog
	// sender is the producer of the copies.
	sender Producer

	// listed is set from when the timekeeper is asked to fire it until that is done.
	listed bool
	// firedAt is the sequence of its last firing. Until that is applied, its queue has the old times.
	firedAt uint64
	// hindrance is why the last copy could not be sent, if it could not. Nothing is tried before restsUntil.
	hindrance  string
	restsUntil int64
}

func newTimetable(b *backlog) *timetable {
	address := b.carried()
	address.Name, address.Group, _ = strings.Cut(address.Name, broker.GroupSeparator)
	return &timetable{backlog: b, sender: Producer{client: new(Client), address: address}}
}

func (b *backlog) asTimetable() *timetable { return roleOf[timetable](b) }

// timetableFor returns the timetable of an address, or nil.
func (c *catalog) timetableFor(kind broker.Kind, name string) *timetable {
	return c.backlogs[broker.TimetableName(kind, name)].asTimetable()
}

// schedule stores a send in its timetable, or refuses it, or else returns what it must wait for.
func (p *publisher) schedule(send *submission, to *destination, claim *record.KeyClaim) (full *backlog) {
	send.Durable = true
	kept, err := p.timetableOf(send, to)
	if err != nil {
		p.responder.refuse(send, to, err)
		return nil
	}
	backlogs := []*backlog{kept.backlog}
	full, err = p.admission.check(send, backlogs)
	switch {
	case full != nil:
	case err != nil:
		p.responder.refuse(send, to, err)
	default:
		p.fencer.lift(send)
		send.keepOnlyTime(p.clock.now)
		p.publish(send, to, backlogs, claim)
	}
	return full
}

// keepOnlyTime leaves out of a scheduled message's description what applies to its copies.
func (s *Send) keepOnlyTime(now int64) {
	s.Due = max(s.Due, now+1)
	s.Expires = 0
	s.Group = nil
	s.Ordering = nil
}

// timetableOf returns the timetable for a send, made now if there is none.
func (p *publisher) timetableOf(send *submission, to *destination) (*timetable, *broker.Error) {
	if err := p.journal.store.Allows(store.Format2); err != nil {
		return nil, broker.Refuse(broker.NotAllowed, "a repeated or cron schedule cannot be stored yet: %v", err)
	}
	if target := to.asBacklog(); target != nil {
		if err := checkSize(target, send); err != nil {
			return nil, err
		}
	}
	kind, name := broker.Queue, send.address
	if to.Kind == broker.Topic || to.Kind == broker.Subscription {
		kind, name = broker.Topic, to.Name
	}
	registrar := p.resolver.registrar
	if found := registrar.catalog.timetableFor(kind, name); found != nil {
		return found, nil
	}
	if err := p.memory.roomForShallow(); err != nil {
		return nil, err
	}
	defined := record.Definition{Kind: broker.Timetable, Name: broker.TimetableName(kind, name), Topic: name, Carries: kind}
	return registrar.create(defined, true).asBacklog().asTimetable(), nil
}

// explainSchedules is Why for a timetable, and for a backlog in which nothing waits. With position 0
// it explains the schedule whose time is first.
func (t *timetable) explainSchedules(position uint64, now int64) Explanation {
	if position == 0 {
		for position = range t.queue.Delayed(queue.Never) {
			break
		}
	}
	x := Explanation{Blocker: position, Cause: queue.Scheduled, Until: t.queue.AttemptsOf(position).Due}
	subject := fmt.Sprintf("Schedule %d, of %d for the %s %q,", position, t.depth().messages, t.Carries, t.Topic)
	switch {
	case t.Paused:
		x.Cause = queue.Paused
		x.Until = 0
		x.Summary = subject + " sends nothing, because an operator has paused them."
		x.Remedy = fmt.Sprintf("Resume the queue %q.", t.Name)
	case t.hindrance != "" && x.Until <= now:
		x.Cause = queue.ScheduleHindered
		x.Since, x.Until = x.Until, 0
		x.Summary = subject + " is due and cannot send: " + t.hindrance + "."
		x.Remedy = "Remove that cause, and it goes on unaided; or use towline schedule delete."
	default:
		x.Summary = subject + " sends its next message at " + timeText(x.Until) + "."
		x.Remedy = "Wait, or see towline schedule list."
	}
	return x
}

// whyScheduled answers Why if schedules are all that there is to explain. The backlog is nil if nothing has the name.
func (e *Engine) whyScheduled(name string, found *backlog, position uint64) (x Explanation, answered bool) {
	if own := found.asTimetable(); own != nil {
		if own.depth().messages == 0 || (position != 0 && !own.queue.IsWaiting(position)) {
			return x, false
		}
		x = own.explainSchedules(position, e.clock.now)
		x.Message, x.Blocker = x.Blocker, 0
		return x, true
	}
	if position != 0 || (found != nil && found.depth().messages+found.staging.messages > 0) {
		return x, false
	}
	feeding := e.catalog.timetableFor(broker.Queue, name)
	if found.asSubscription() != nil {
		feeding = cmp.Or(e.catalog.timetableFor(broker.Topic, name), e.catalog.timetableFor(broker.Topic, found.Topic))
	}
	if feeding == nil || feeding.queue.NextTimer() == queue.Never {
		return x, false
	}
	return feeding.explainSchedules(0, e.clock.now), true
}
