// Package queue holds one queue's dispatch rules: priority, message groups,
// ordering groups, selectors, delays, expiry and retries. It is a plain state
// machine, with no goroutines, clock or I/O; times are epoch milliseconds.
//
// A message is named by its position, which also orders it. One that cannot go
// now is parked on the thing that it waits for, and is looked at again only
// when that changes:
//
//	state     parked in                             leaves when
//	ready     each matching view, or one consumer   a consumer has credit
//	blocked   its groups' lines                     a line advances
//	delayed   the table of due times                its time comes
//	held      its ordering group's line             an operator acts
//	withheld  its groups' lines                     its prepared transaction ends
//
// The queue never removes a message by itself. It asks its Host to log the
// removal, and the message keeps its place, and holds back its groups, until
// Remove is called.
package queue

import (
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/policy"
)

// Host carries out what a queue decides. Its methods must not call back into
// the queue, except to read.
type Host interface {
	// Deliver hands a message to a consumer.
	Deliver(consumer *Consumer, delivery Delivery)
	// Drained says that a draining consumer has had all that there is.
	Drained(consumer *Consumer)
	// Evict asks for a consumer to be detached. It gets nothing more.
	Evict(consumer *Consumer, cause Eviction)
	// Expel asks for a message's removal to be logged. awaited says that
	// other messages wait for it.
	Expel(position uint64, reason Reason, durable, awaited bool)
	// Reject is Expel for the reason Rejected.
	Reject(position uint64, rejection Rejection, durable bool)
	// ChargeRemarks reports a change in the memory that consumers' remarks take.
	ChargeRemarks(bytes int64)
	// Count asks for a durable message's new attempts to be logged.
	Count(position uint64, before, after Attempts)
	// Mark asks for a durable message to be marked, ahead of its delivery.
	Mark(position uint64)
	// Unmark says that a durable message's count covers every delivery so far.
	Unmark(position uint64)
	// Obstacle says what keeps a consumer's deliveries from being written.
	Obstacle(consumer *Consumer) Obstacle
	// Quota returns how many more unsettled messages a consumer may have before the queue
	// asks again. After 0 it gets none until Readmit.
	Quota(consumer *Consumer) int
	// Changed says that a consumer has fewer unsettled messages than when it was last Recounted.
	Changed(consumer *Consumer)
	// Spend reports units of work: entries touched and selectors evaluated.
	Spend(units int)
	// Wake asks for a call of Dispatch.
	Wake()
}

// Queue is the waiting and unsettled messages of one queue or subscription.
type Queue struct {
	// LastResort is set on a queue that is its own dead-letter queue: its
	// messages stay, however often they fail.
	LastResort bool
	// Frugal has new groups hashed, because memory is short.
	Frugal bool
	// Ceiling, if not 0, is a further limit on bytes under drop-oldest.
	Ceiling int64

	host   Host
	policy policy.Policy
	paused bool
	// filling keeps drains from ending, since messages that are stored have yet to be added.
	filling bool
	// frozen stops expiry.
	frozen bool
	// workLeft is what the slice under way may still spend.
	workLeft    int
	chores      []chore
	suspensions int

	entries ordered.Table[entry]
	details ordered.Table[detail]
	past    *past
	last    uint64 // the highest position ever added
	counts  [stateCount]int64
	bytes   int64
	// Bytes of the messages that are neither in flight nor leaving.
	waitingBytes int64
	priorities   [priorityCount]int64
	marks        int64
	// Messages with a final mark: see mark.go.
	finals ordered.Set
	// unmarking is nil except in a slice of a recall.
	unmarking   []uint64
	lead        lead
	rares       int64
	remarkBytes int64
	// No message below dropFrom is waiting.
	dropFrom uint64
	// No message above returnedTo has been with a consumer and come back.
	returnedTo uint64

	everything view
	selection

	consumers []*Consumer // in order of arrival, browsers aside
	browsers  []*Consumer
	attached  uint64 // how many of both there have ever been
	draining  []*Consumer
	awaiting  []*Consumer // a suspect
	// Views and consumers that may have something to dispatch.
	awakeViews     []*view
	awakeConsumers []*Consumer
	round          []*Consumer
	servedInRound  int
	browsing       browsing
	turn           uint64
	credit         int64
	exclusivity
	precedence precedence
	// Messages that some consumer has declared undeliverable to it.
	barred ordered.Set
	// Those of them that are offered to a consumer, and whether anyone's credit has come or gone since.
	pinned ordered.Set
	repin  bool

	groups       map[string]*line
	orderings    map[string]*line
	lineBytes    int64
	readyGroups  int64
	exactBytes   int64
	exact        int
	buckets      []bucket
	bucketOwners int

	lastValues *lastValues
	rewound    *rewound

	delays   timetable // by millisecond
	expiries timetable // by tick
	// When a consumer's hold limit or patience may next run out; 0 is never.
	watchAt int64
}

// New returns an empty queue.
func New(host Host, rules policy.Policy) *Queue {
	return &Queue{host: host, policy: rules}
}

// Add appends a message, whose position is above all earlier ones. source is
// its properties if they are at hand, else nil, and a Scan fetches them later.
func (q *Queue) Add(message *Message, source filter.Source) {
	position, previous := message.Position, q.last
	if message.Attempts.Deliveries > 0 {
		// The properties lack that count.
		source = nil
	}
	caughtUp := q.evaluated == q.last && !q.closingIn
	q.last = position
	if caughtUp && (source != nil || len(q.indexed) == 0) {
		q.evaluated = position
	}

	added, extra := q.describe(message)
	switch {
	case message.Attempts.Held:
		added.setState(held)
	case message.Attempts.Due != 0:
		added.setState(delayed)
		q.delays.add(timeKey(message.Attempts.Due), position)
	case extra.group != nil || extra.ordering != nil:
		added.setState(blocked)
	default:
		added.setState(ready)
		q.everything.ready.add(added.priority(), position)
		q.wakeView(&q.everything)
	}
	q.entries.Put(position, added)
	q.account(added, message.Size, 1)
	if added.has(flagDetailed) {
		q.details.Put(position, extra)
		q.watchExpiry(position, extra.expires)
		q.join(extra.group, position)
		q.join(extra.ordering, position)
	}
	if message.Origin != nil || message.Attempts != (Attempts{}) {
		q.addPast(message, previous)
	}
	if message.LastValue.IsSet() {
		q.addLastValue(position, message.LastValue)
	}
	if message.Displacement != 0 || message.Superseded {
		q.addRewound(message)
	}
	if q.evaluated == position && len(q.indexed) > 0 {
		q.evaluateArrival(position, source)
	}
	if added.state() == blocked {
		q.consider(position)
	}
}

// BeginFilling says that messages which are stored have yet to be added. Drains wait until EndFilling.
func (q *Queue) BeginFilling() { q.filling = true }

// EndFilling has the drains that waited cover what was added, which their selectors may not have seen yet.
func (q *Queue) EndFilling() {
	q.filling = false
	q.glance(len(q.draining))
	for _, consumer := range q.draining {
		consumer.drainTo = q.last
	}
}

// Remove takes a message out for good, and reports whether it was there.
func (q *Queue) Remove(position uint64) bool {
	if q.counts[ready] > 0 {
		q.withdraw(position)
	}
	removed, found := q.entries.Delete(position)
	if !found {
		return false
	}
	var extra detail
	if removed.has(flagDetailed) {
		extra, _ = q.details.Delete(position)
	}
	q.account(removed, sizeOf(removed, extra), -1)
	if q.finals.Len() > 0 {
		q.finals.Delete(position)
	}
	if q.past != nil {
		q.forgetPast(position, removed)
	}
	if q.lastValues != nil {
		q.forgetLastValue(position)
	}
	if q.rewound != nil {
		q.forgetRewound(position)
	}
	q.forgetResults(position, false)
	if !removed.has(flagDetailed) {
		return true
	}
	if extra.rare != nil {
		q.rares--
		q.chargeRemarks(-extra.rare.remarks.Memory())
		q.barred.Delete(position)
	}
	q.forgetExpiry(position, extra.expires)
	q.finish(position, removed, extra)
	return true
}

// Lookup fills in a message's description, and reports whether it is there.
func (q *Queue) Lookup(position uint64, message *Message) bool {
	found, present := q.entries.Get(position)
	if present {
		message.fill(position, found, q.detailOf(position, found), q.past)
		message.Displacement = q.rewound.displacementOf(position)
	}
	return present
}

// Purge asks for the removal of up to limit waiting messages with positions in
// [from, to]. It returns how many, and where to go on, or 0 at the end.
func (q *Queue) Purge(from, to uint64, limit int) (count int, next uint64) {
	for ; limit > 0; limit-- {
		position, each, found := q.entries.Seek(from)
		if !found || position > to {
			return count, 0
		}
		if each.state().waiting() {
			q.expel(position, Purged)
			count++
		}
		from = position + 1
	}
	return count, from
}

// Dismantle empties a deleted queue, up to limit messages at a time, and
// reports whether more remain. Nothing else may be called after it.
func (q *Queue) Dismantle(limit int, release func(position uint64)) (more bool) {
	q.chargeRemarks(-q.remarkBytes)
	for ; limit > 0; limit-- {
		position, found := q.entries.First()
		if !found {
			return false
		}
		q.entries.Delete(position)
		release(position)
	}
	return true
}

// expel starts the removal of a waiting message.
func (q *Queue) expel(position uint64, reason Reason) {
	q.spend(expelWork)
	q.host.Expel(position, reason, q.Claim(position), true)
}

// Claim stops a waiting message, whose removal the caller logs.
func (q *Queue) Claim(position uint64) (durable bool) {
	q.withdraw(position)
	return q.setState(position, leaving).has(flagDurable)
}

// NoteReturned says that consumers may have had any of the present messages.
// An uncounted return is not logged, so that holds after a restart or a move.
func (q *Queue) NoteReturned() { q.returnedTo = q.last }

// Pause stops or resumes deliveries. Browsers, expiry and sends go on.
func (q *Queue) Pause(paused bool) {
	q.paused = paused
	q.relistAll()
}

// SetPolicy applies new rules. A table of buckets that is in use keeps its size.
func (q *Queue) SetPolicy(rules policy.Policy) {
	q.policy = rules
	if rules.HoldLimit > 0 {
		q.watch(1)
	}
	q.succeed()
}

func (q *Queue) relistAll() {
	q.glance(2 * len(q.consumers))
	for _, consumer := range q.consumers {
		q.relist(consumer)
	}
}

// dropOverflow enforces a drop-oldest limit on the waiting messages.
func (q *Queue) dropOverflow() (more bool) {
	for q.policy.OnFull == policy.DropOldest && (q.policy.Exceeded(q.waiting(), q.waitingBytes) || (q.Ceiling > 0 && q.waitingBytes > q.Ceiling && q.waiting() > 1)) {
		if !q.mayWork() {
			return true
		}
		q.spend(1)
		position, oldest, _ := q.entries.Seek(q.dropFrom)
		q.dropFrom = position + 1
		if oldest.state().waiting() {
			q.expel(position, Dropped)
		}
	}
	return false
}

func (q *Queue) account(each entry, size, sign int64) {
	q.counts[each.state()] += sign
	q.priorities[each.priority()] += sign
	q.bytes += sign * size
	if each.state().waiting() {
		q.waitingBytes += sign * size
	}
	if each.has(flagMarked) {
		q.marks += sign
	}
}

func (q *Queue) setState(position uint64, next state) entry {
	target := q.entries.Ref(position)
	if target.state().waiting() != next.waiting() {
		size := int64(target.size)
		if target.size == oversize {
			size = sizeOf(*target, q.detailOf(position, *target))
		}
		if next.waiting() {
			q.waitingBytes += size
			q.dropFrom = min(q.dropFrom, position)
		} else {
			q.waitingBytes -= size
		}
	}
	if target.state() == delayed {
		q.endDelay(position)
	}
	q.counts[target.state()]--
	q.counts[next]++
	target.setState(next)
	return *target
}

func (q *Queue) waiting() int64 {
	return q.counts[ready] + q.counts[blocked] + q.counts[delayed] + q.counts[held]
}
