package engine

import (
	"log/slog"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

const (
	// One Scan has so many of a timetable's messages, and ends at the one that takes it over so many bytes.
	maxFirings     = 128
	maxFiringBytes = 1 << 20
	// firingWork is what a firing costs besides its copy.
	firingWork = 16
	// hinderedRestMillis is how long a timetable rests after a copy that could not be sent.
	hinderedRestMillis = 250
	// oversizeRestMillis is how long one schedule rests whose copy is too large for a destination.
	oversizeRestMillis = 60_000
	// notableDelayMillis is how late a schedule must be for the log to say so.
	notableDelayMillis = 10_000
)

// timekeeper sends the copies of scheduled messages.
//
//  1. review lists a timetable whose first time has come.
//  2. A Scan reads the due messages and makes their copies, beside the engine.
//  3. finish has each copy matched and admitted as a send is, and appends a record.Fire.
//
// A timetable fires again only once those records are applied, so no period can outrun the disk. A copy
// that cannot be sent stays due, and is tried again.
type timekeeper struct {
	logger    *slog.Logger
	clock     *clock
	meter     *meter
	counters  *brokerCounters
	journal   *journal
	routes    *routeTable
	publisher *publisher

	due rota[*timetable]

	// Buffers.
	record record.Fire
	found  queue.Message
}

// review takes a timetable that is being dispatched, and returns when it next needs that unprompted.
func (k *timekeeper) review(t *timetable) int64 {
	next := max(t.queue.NextTimer(), t.restsUntil)
	switch {
	case t.Paused || t.listed || !k.journal.isApplied(t.firedAt):
		return queue.Never
	case next > k.clock.now:
		return next
	}
	t.listed = true
	k.due.push(t)
	return queue.Never
}

func (k *timekeeper) hasWork() bool { return k.due.len() > 0 && k.journal.owed() <= maxOwnDebt }

// next pins the due messages of the timetable whose turn it is.
func (k *timekeeper) next() *firings {
	from, bodies := k.due.pop(), k.journal.store
	taken := &firings{from: from, self: k.routes.self, now: k.clock.now}
	if from.deleted {
		return taken
	}
	size := 0
	for position := range from.queue.Delayed(k.clock.now) {
		from.queue.Lookup(position, &k.found)
		attempts, body := k.found.Attempts, bodies.Pin(position)
		taken.due = append(taken.due, firing{position: position, arrived: k.found.Arrived, due: attempts.Due, fired: attempts.Deliveries + 1, body: body})
		size += body.Len()
		if len(taken.due) == maxFirings || size > maxFiringBytes {
			break
		}
	}
	k.meter.spend(1 + len(taken.due))
	return taken
}

// finish does about limit units of work. The firings that it does not reach stay due.
func (k *timekeeper) finish(prepared *firings, limit int) {
	from := prepared.from
	from.listed = false
	if from.deleted || from.Paused {
		return
	}
	from.wake()
	end := k.meter.total + uint64(limit)
	for index := 0; index < len(prepared.due) && k.meter.total < end; index++ {
		each := &prepared.due[index]
		if !from.queue.IsWaiting(each.position) {
			continue
		}
		k.meter.spend(firingWork)
		hindrance := k.fire(from, each)
		if hindrance != "" && from.hindrance == "" {
			k.logger.Warn("schedules wait, because a message cannot be sent", "destination", from.Topic, "schedule", each.position, "cause", hindrance)
		}
		from.hindrance = hindrance
		if hindrance != "" {
			from.restsUntil = k.clock.now + hinderedRestMillis
			return
		}
	}
}

// fire returns why the schedule must wait, if it must.
func (k *timekeeper) fire(from *timetable, each *firing) (hindrance string) {
	if each.setAside {
		k.logger.Error("set a damaged schedule aside", "destination", from.Topic, "schedule", each.position, "error", each.err)
		k.end(from, each, queue.Damaged)
		return ""
	}
	if each.err != nil {
		return each.err.Error()
	}
	send := &submission{Send: each.send, producer: &from.sender, address: from.sender.address.Name, yieldRounds: k.publisher.admission.yielder.begun}
	to, backlogs, refusal := k.admit(from, send)
	switch {
	case requesterGone(from.carried(), refusal):
		k.counters.droppedReplies++
		k.end(from, each, queue.Dropped)
	case refusal == nil:
		k.send(from, each, send, to, backlogs)
	case refusal.Code == broker.TooLarge:
		// Only this schedule waits, since the others may fit.
		k.logger.Warn("a schedule waits, because its message is too large", "destination", from.Topic, "schedule", each.position, "cause", refusal)
		k.record = record.Fire{Timetable: from.ID, Position: each.position, Next: k.clock.now + oversizeRestMillis, Fired: each.fired - 1}
		k.appendWithoutCopy(from)
	default:
		return refusal.Text
	}
	return ""
}

// end removes a schedule before its last time.
func (*timekeeper) end(from *timetable, each *firing, reason queue.Reason) {
	from.host.Expel(each.position, reason, true, false)
	from.queue.Claim(each.position)
}

// admit returns the backlogs that a copy or a round enters, or why it cannot now.
func (k *timekeeper) admit(from *timetable, send *submission) (to *destination, backlogs []*backlog, refusal *broker.Error) {
	p := k.publisher
	if send.Scheduled {
		send.keepOnlyTime(k.clock.now)
		to, backlogs = from.base(), []*backlog{from.backlog}
	} else {
		to, refusal = p.resolver.forProducer(&from.sender, from.sender.address)
		if refusal == nil && to.carriesReplies() {
			refusal = addressReply(send, &p.view, k.clock.now)
		}
		if refusal != nil {
			return nil, nil, refusal
		}
		p.stampOrdering(to, send)
		backlogs = p.matcher.match(to, send)
	}
	full, refusal := p.admission.check(send, backlogs)
	if full != nil {
		refusal = broker.Refuse(broker.LimitExceeded, "the %s is full (max_messages, max_bytes)", full)
	}
	return to, backlogs, refusal
}

func (k *timekeeper) send(from *timetable, each *firing, send *submission, to *destination, backlogs []*backlog) {
	k.count(from, each, send)
	fire := &k.record
	*fire = record.Fire{
		Timetable: from.ID, Position: each.position, Next: each.next, Fired: each.fired,
		Sends: len(backlogs) > 0, SharesBlob: each.sharesBlob, Copy: record.Publication{Entries: fire.Copy.Entries},
	}
	if !fire.Sends {
		to.counters.addUnrouted()
		k.appendWithoutCopy(from)
		return
	}
	to.counters.addPublished()
	var data []byte
	var position uint64
	if !send.Scheduled && k.publisher.matcher.orderedTap {
		data, position = k.encodeFork(each, send, to, backlogs)
	} else {
		data = k.encode(k.journal.begin(), each, send, backlogs)
		position = fire.Copy.Message.Position
	}
	k.journal.appendWithBody(data, position, k.publisher.storedBytes(send, to, backlogs), nil, true)
	k.journal.incur(len(backlogs) + countWork)
	from.firedAt = k.journal.await()
}

// encode appends the firing's record, with a copy for these backlogs.
func (k *timekeeper) encode(data []byte, each *firing, send *submission, backlogs []*backlog) []byte {
	copied := &k.record.Copy
	k.publisher.describe(copied, send, backlogs)
	k.publisher.admission.lastValues.stamp(copied, send, backlogs)
	if send.Scheduled {
		// A time to live may count from the arrival.
		copied.Message.Arrived = each.arrived
	}
	return k.record.Append(data)
}

// encodeFork is for a copy whose backlogs differ in their ordering groups. Each share is a firing, and
// only the last moves the schedule on, since the others need its blob. The position is that of the body.
func (k *timekeeper) encodeFork(each *firing, send *submission, to *destination, backlogs []*backlog) (data []byte, position uint64) {
	var forked fork
	var logged record.Fork
	forked.add(send, to, backlogs, record.KeyClaim{})
	one := *send
	for index, share := range forked.shares {
		one.Ordering = []byte(share.ordering)
		one.displacement = forked.displacementOf(index)
		k.record.Next = each.due
		if index == len(forked.shares)-1 {
			k.record.Next = each.next
		}
		fired := k.encode(nil, each, &one, share.backlogs)
		logged.Shares = append(logged.Shares, record.Share{Position: k.record.Copy.Message.Position, Record: fired})
	}
	return logged.Append(k.journal.begin()), logged.Shares[0].Position
}

func (k *timekeeper) appendWithoutCopy(from *timetable) {
	k.journal.append(k.record.Append(k.journal.begin()), true)
	k.journal.incur(countWork)
	from.firedAt = k.journal.appended
}

func (k *timekeeper) count(from *timetable, each *firing, send *submission) {
	if !send.Scheduled {
		k.counters.scheduledCopies++
	}
	if !each.late {
		return
	}
	k.counters.lateFirings++
	if delay := k.clock.now - each.due; delay >= notableDelayMillis {
		k.logger.Warn("a schedule is late, and goes on from now", "destination", from.Topic, "schedule", each.position, "seconds", delay/1000)
	}
}

// fire applies a firing.
func (p *placer) fire(fire *record.Fire, wire []byte, live bool) {
	from := p.catalog.backlogWithID(fire.Timetable)
	if from != nil {
		p.catchUp(from, fire.Position)
	}
	switch copied := &fire.Copy; {
	case !fire.Sends:
	case fire.SharesBlob && !p.store.ShareBlob(fire.Position, copied.Message.Position):
		// A salvage has lost the scheduled message, and this head is no message without it.
		p.ids.observe(copied.Message.Position)
		p.store.Release(copied.Message.Position)
	default:
		p.enter(copied, wire, live)
	}
	if from == nil {
		return
	}
	if fire.Next == 0 {
		p.remove(from, fire.Position, queue.Forwarded, live)
	} else {
		from.queue.SetAttempts(fire.Position, queue.Attempts{Deliveries: fire.Fired, Due: fire.Next})
	}
	from.wake()
}
