package engine

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

const (
	// maxTailSpan bounds the ids that a rewind takes for the messages that have come since its last step.
	maxTailSpan = 1 << 18
	// A rewind leaves this part of the memory's capacity free, so that no send is refused for its sake.
	rewindMarginDivisor = 2 * memoryMarginDivisor
)

// rewinder puts subscriptions back. A queue gains messages only above its last position, so the replayed
// messages get new ones, and those that wait move in among them.
//
//  1. The queue is frozen, so it delivers nothing, and what waits in it goes on waiting.
//  2. A merge lists its messages and the retained ones, in the order of their publication.
//  3. Scans read the retained ones that do not wait, and each appends a record.RewindPart.
//  4. A record.Rewind has a rewindJob carry all the parts out, and the queue thaws.
//
// Sends go on throughout. A message that a consumer has counts as consumed, and so is replayed. The
// consumer's copy is superseded: it goes whether it is acknowledged or returned.
type rewinder struct {
	logger    *slog.Logger
	clock     *clock
	ids       *idSource
	meter     *meter
	memory    *memoryBudget
	journal   *journal
	catalog   *catalog
	notifier  *notifier
	consumers *consumers
	deleter   *deleter
	staged    *stagedSends
	undecided *undecidedSet
	inDoubt   *preparedSet
	turnSize  int

	// ready has those with work for a Scan, and awaiting those that wait for their cutAt, earliest first.
	ready    rota[*Rewind]
	awaiting []*Rewind
	// stopped is set at the end of the run, which discards the parts.
	stopped bool
	// wentLast says that the last Scan was a rewind's, which takes turns with the others.
	wentLast bool
}

// Rewind is one rewind of a subscription, in the run that began it.
type Rewind struct {
	rewinder *rewinder
	backlog  *backlog
	// client gets the answer. It may be nil.
	client *Client
	// ordered says that an operator has asked for it. Any other fills a new subscription.
	ordered bool

	// inclusion is nil unless it has yet to be done. It comes before the merge.
	inclusion *inclusion
	merge     rewindMerge
	// cutAt is the sequence by which every message up to the merge's cut is applied. It is 0 until the logs are held.
	cutAt uint64
	// stagedAt is that of its last part.
	stagedAt uint64
	steps    uint64
	replayed amount
	// adds says that it has found a message for the subscription, retained or staged.
	adds    bool
	charged int64

	result  RewindResult
	refusal *broker.Error
}

// Outcome may be called from any goroutine once the rewind's client has had its event.
func (r *Rewind) Outcome() (RewindResult, *broker.Error) { return r.result, r.refusal }

// begin takes a backlog that has no rewind, or one that was refused.
func (w *rewinder) begin(b *backlog, to int64) *Rewind {
	if b.rewind != nil {
		b.queue.Proceed()
	}
	b.queue.Freeze()
	b.rewind = &Rewind{rewinder: w, backlog: b, merge: rewindMerge{backlog: b, to: to, cut: w.ids.last, firstCut: w.ids.last}}
	if role := b.asSubscription(); role != nil {
		b.rewind.merge.filter = role.filter
	}
	if b.Traits.Unfilled && w.undecided.Len() > 0 {
		b.rewind.inclusion = &inclusion{rewind: b.rewind}
	}
	w.ready.push(b.rewind)
	return b.rewind
}

// resume fills the subscriptions whose filling an earlier run did not finish.
func (w *rewinder) resume() {
	for _, each := range w.catalog.byID.All() {
		if each.Traits.Unfilled {
			w.begin(each.asBacklog(), 0)
		}
	}
}

func (w *rewinder) hasWork() bool {
	return (w.ready.len() > 0 || w.hasApplied()) && !w.stopped && w.journal.owed() <= maxOwnDebt
}

func (w *rewinder) hasApplied() bool {
	return len(w.awaiting) > 0 && w.journal.isApplied(w.awaiting[0].cutAt)
}

// next does a slice of the rewind whose turn it is. It returns what must be read for that, or nil.
func (w *rewinder) next() *Scan {
	if w.hasApplied() {
		w.ready.push(takeFirst(&w.awaiting))
	}
	r := w.ready.pop()
	merge, slice := &r.merge, max(w.turnSize/2, 1)
	r.chargeMerge()
	switch err := r.check(); {
	case err != nil:
		r.refuse(err)
	case r.cutAt == 0 && merge.search.advance(w.catalog, r.backlog, w.meter.total+uint64(slice), merge.hold):
		w.ready.push(r)
	case r.cutAt == 0:
		merge.heldAt = w.ids.last
		r.awaitCut()
	case r.inclusion != nil:
		return &Scan{replays: r.inclusion.nextBatch(w.meter.total + uint64(slice))}
	case merge.prepare(slice):
		w.ready.push(r)
	default:
		return &Scan{replays: r.nextBatch(w.meter.total + uint64(slice))}
	}
	return nil
}

func (r *Rewind) chargeMerge() {
	size := r.merge.memory()
	r.rewinder.memory.addRewinds(size - r.charged)
	r.charged = size
}

func (r *Rewind) awaitCut() {
	w := r.rewinder
	r.cutAt = w.journal.await()
	w.awaiting = append(w.awaiting, r)
}

// check returns why a rewind cannot go on.
func (r *Rewind) check() *broker.Error {
	b, memory := r.backlog, r.rewinder.memory
	after, limits := b.depth().plus(b.coming).plus(r.replayed), b.rules()
	switch {
	case b.deleted:
		return broker.Refuse(broker.Deleted, "the %s was deleted", b)
	case r.merge.overtaken != nil:
		return broker.Refuse(broker.LimitExceeded,
			"the %s cannot have the retained messages, because the topic %q dropped some before they were read; try again, or rewind to a later time",
			b, r.merge.overtaken.Topic)
	case (r.adds || r.charged > memory.Capacity/rewindMarginDivisor) && memory.Free() < memory.Capacity/rewindMarginDivisor:
		return broker.Refuse(broker.LimitExceeded,
			"the memory cannot take the retained messages for the %s: raise limits.memory, or rewind to a later time", b)
	case r.adds && limits.Exceeded(after.messages, after.bytes) && (r.ordered || limits.OnFull != policy.DropOldest):
		return broker.Refuse(broker.LimitExceeded,
			"the retained messages would take the %s over its limits (max_messages, max_bytes): raise those, or rewind to a later time", b)
	default:
		return nil
	}
}

// finishBatch stages what a Scan has read, and ends the rewind after the last.
func (w *rewinder) finishBatch(batch *replayBatch) {
	r := batch.rewind
	if w.stopped {
		return
	}
	err := cmp.Or(r.check(), batch.refusal())
	if err == nil {
		r.log(batch)
		err = r.check()
	}
	switch {
	case err != nil:
		r.refuse(err)
	case batch.last && r.inclusion != nil:
		// The merge must reach the messages of the transactions that have committed meanwhile.
		r.inclusion = nil
		r.merge.beginAt(w.ids.last)
		r.awaitCut()
	case batch.last:
		r.conclude()
	default:
		w.ready.push(r)
	}
}

func (r *Rewind) log(batch *replayBatch) {
	batch.reportDamage()
	if r.inclusion != nil {
		r.inclusion.include(batch)
	} else {
		r.stage(batch)
	}
}

// conclude appends the last record, unless so much has come meanwhile that the merge must go further first.
func (r *Rewind) conclude() {
	w, b := r.rewinder, r.backlog
	r.merge.releaseLogs()
	through := r.merge.cut
	isQuiet := b.queue.Last() <= through && b.coming == b.staging && !b.awaitsTransfer() && !b.arrivals.arePending()
	switch {
	case !w.journal.isApplied(r.stagedAt):
		// The parts are charged as they are applied, and the memory must be checked after the last.
		r.awaitCut()
		return
	case r.steps == 0 && !b.Traits.Unfilled:
		r.finish()
		return
	case r.steps == 0 || isQuiet:
		through = w.ids.last
	case w.ids.last-through > maxTailSpan:
		r.merge.extendTo(w.ids.last)
		r.awaitCut()
		return
	}
	logged := record.Rewind{Queue: b.ID, Steps: r.steps, Through: through, FirstPosition: w.ids.last + 1}
	w.ids.observe(logged.LastPosition())
	w.journal.append(logged.Append(w.journal.begin()), b.durable)
	b.transferAt = w.journal.appended
	b.coming = b.coming.plus(r.replayed)
}

// finish follows the placing of the last message. It appends nothing.
func (r *Rewind) finish() {
	b := r.backlog
	r.result.Replayed = r.replayed.messages
	if r.ordered && r.steps > 0 {
		b.queue.NoteReturned()
	}
	if r.ordered {
		r.rewinder.logger.Info("rewound a subscription", "subscription", b.Name, "messages", r.result.Replayed)
	}
	r.end()
}

func (r *Rewind) end() {
	w, b := r.rewinder, r.backlog
	r.merge.releaseLogs()
	r.merge, r.inclusion = rewindMerge{}, nil
	r.chargeMerge()
	b.rewind = nil
	b.queue.Thaw()
	if r.client != nil {
		w.notifier.answerWhenApplied(answer{client: r.client, kind: Confirmed})
	}
}

// refuse leaves a subscription as it was. A new one must not pass for one that has had the retained messages,
// so it goes, or if that would lose any it delivers nothing until another attempt succeeds.
func (r *Rewind) refuse(cause *broker.Error) {
	w, b := r.rewinder, r.backlog
	r.refusal = cause
	if r.steps > 0 {
		abandon := record.Abandon{Queue: b.ID}
		w.journal.append(abandon.Append(w.journal.begin()), b.durable)
	}
	isNew := !b.deleted && b.Traits.Unfilled
	if isNew {
		w.logger.Warn("a subscription cannot start from the earliest message", "subscription", b.Name, "cause", cause)
		w.consumers.evictAll(b, cause)
	}
	if isNew && !r.ordered && b.isEmpty() {
		w.deleter.delete(b.base())
	}
	r.end()
	if isNew && !b.deleted {
		b.rewind = r
		b.queue.Suspend()
	}
}

// explain replaces the explanation of a wait, since the rewind comes before any other cause.
func (r *Rewind) explain(x *Explanation) {
	*x = Explanation{Message: x.Message, Cause: queue.Rewinding, Since: x.Since}
	if r.refusal != nil {
		x.Summary = "The subscription is to start from the earliest message, and " + r.refusal.Text + "."
		x.Remedy = "Remove that cause and start a consumer, or use towline queue rewind to choose where it starts."
		return
	}
	x.Summary = fmt.Sprintf("The subscription is being rewound, and has found %d retained messages so far. It delivers nothing until all are in order.",
		r.replayed.messages)
	x.Remedy = "Wait."
}
