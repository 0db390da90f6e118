package engine

import (
	"math"

	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/retention"
	"github.com/towline-mq/towline/internal/store"
)

const (
	// Retained messages give way once less than this part of the memory's capacity is free.
	memoryMarginDivisor = 8
	// retainedBytes is the memory of one, with its body's entry in the store.
	retainedBytes = retention.EntryMemory + stagedSendBytes
	// yieldRestMillis follows a round that found nothing to drop, and one for the other members' sake, who free their disks later.
	yieldRestMillis = 1000
	// storePasses is how often the store must finish its maintenance after a round. The first may have begun before.
	storePasses = 2
)

// yielder has the retained messages that every group has finished give way, before memory or disk runs
// out. It works in rounds, since room is freed some time after messages are dropped:
//
//  1. A job adds up what the logs can spare.
//  2. It shares the shortfall among those with much to spare, so that a quiet topic keeps its few messages.
//  3. Each of those trims its oldest.
//  4. The trims are applied, and the store frees their files.
//
// A send that finds no room meanwhile waits for the end of the round, and is refused only once one has dropped all that it could.
type yielder struct {
	store    *store.Store
	clock    *clock
	meter    *meter
	memory   *memoryBudget
	jobs     *jobs
	journal  *journal
	catalog  *catalog
	notifier *notifier
	// room is the empty backlog for whose room those sends wait.
	room *backlog

	round *yieldRound // or nil
	// changed says that a log may have more to spare than the last round found.
	changed    bool
	restsUntil int64
	// begun counts the rounds, and exhausted is the number of the last that left nothing to spare.
	begun, exhausted uint64
	// wanted is the most that a send or an upload has found no room for since the last round: a message in
	// the memory, or bytes on the disk.
	wanted amount
	// waiters are answered at the end of the round.
	waiters []*Client
}

type yieldRound struct {
	// shortfall has the messages whose memory is wanted, and the bytes of disk.
	shortfall, spare amount
	sparing          int64
	// next is the least id of the logs that the job has yet to visit, in its pass.
	next    uint64
	sharing bool
	// owing has the logs that have yet to trim, once the job is done.
	owing  []*topicLog
	shared bool
	// trimmedAt is the sequence of the last trim, once all are appended.
	trimmedAt uint64
	// The store has to finish its maintenance so many more times. It had done so passed times at the last look.
	passes int
	passed uint64
	endsAt int64
}

// MakeRoom is for an upload that has found no room for so many bytes. If retained messages may give way,
// it returns true, and the client gets a Confirmed when the upload should try again.
func (e *Engine) MakeRoom(bytes int64, client *Client) bool {
	if !e.yielder.mayMakeRoom(amount{bytes: max(bytes, 1)}, e.yielder.begun) {
		return false
	}
	e.yielder.waiters = append(e.yielder.waiters, client)
	return true
}

// mayMakeRoom reports whether something that has found no room should wait for a round. It came when so many had begun.
func (y *yielder) mayMakeRoom(wanted amount, begun uint64) bool {
	if y.exhausted > begun || (y.round == nil && (!y.changed || len(y.catalog.logs) == 0)) {
		return false
	}
	y.wanted = amount{max(y.wanted.messages, wanted.messages), max(y.wanted.bytes, wanted.bytes)}
	return true
}

// advance ends each Step.
func (y *yielder) advance() {
	if y.round != nil && y.isOver(y.round) {
		if y.round.takesAll() {
			y.exhausted = y.begun
		}
		y.round = nil
		y.room.mayHaveRoom()
		for _, each := range y.waiters {
			y.notifier.emit(each, nil, Confirmed)
		}
		y.waiters = nil
		// Those that still find no room say so again.
		y.wanted = amount{}
		return
	}
	mayBegin := y.wanted != amount{} || (y.changed && len(y.catalog.logs) > 0 && y.clock.now >= y.restsUntil)
	if y.round == nil && mayBegin {
		y.begin()
	}
}

func (y *yielder) begin() {
	shortfall := amount{bytes: y.store.Shortfall(y.wanted.bytes)}
	margin := y.memory.Capacity / memoryMarginDivisor
	// Nothing gives way to a rewind that may yet be refused.
	if free := y.memory.Free() + y.memory.rewinds; free < margin || y.wanted.messages > 0 {
		shortfall.messages = (max(margin-free, 0) + margin/4) / retainedBytes
	}
	if shortfall == (amount{}) && y.wanted == (amount{}) {
		return
	}
	y.changed = false
	y.begun++
	y.round = &yieldRound{shortfall: shortfall}
	y.jobs.add(&steps{meter: y.meter, left: []step{y.visitLogs}})
}

// visitLogs is the job's two passes.
func (y *yielder) visitLogs(end uint64) (more bool) {
	for round := y.round; y.meter.total < end; {
		id, log, found := y.catalog.logsByID.Seek(round.next)
		switch {
		case !found && round.sharing:
			round.shared = true
			return false
		case !found:
			round.next, round.sharing = 0, true
		default:
			round.next = id + 1
			y.meter.spend(2 * len(log.index))
			round.visit(log)
		}
	}
	return true
}

func (r *yieldRound) visit(log *topicLog) {
	spare := log.retained().minus(log.needed())
	switch {
	case spare.messages == 0:
	case !r.sharing:
		r.spare = r.spare.plus(spare)
		r.sparing++
	default:
		log.owed = amount{r.share(r.shortfall.messages, spare.messages, r.spare.messages), r.share(r.shortfall.bytes, spare.bytes, r.spare.bytes)}
		if r.takesAll() {
			log.owed = spare
		}
		if log.owes() {
			r.owing = append(r.owing, log)
			r.passes = storePasses
			log.wake()
		}
	}
}

func (r *yieldRound) takesAll() bool {
	return r.shortfall.messages >= r.spare.messages || r.shortfall.bytes >= r.spare.bytes
}

// share returns a log's part of a shortfall. The logs with at least half the average have at least half of all.
func (r *yieldRound) share(shortfall, own, all int64) int64 {
	if all == 0 || 2*own*r.sparing < all {
		return 0
	}
	return int64(math.Ceil(float64(shortfall) * float64(own) / float64(all)))
}

func (y *yielder) isOver(round *yieldRound) bool {
	for len(round.owing) > 0 && (round.owing[0].deleted || !round.owing[0].owes()) {
		takeFirst(&round.owing)
	}
	switch {
	case !round.shared || len(round.owing) > 0:
		return false
	case round.passes == 0 && round.trimmedAt == 0:
		y.restsUntil = y.clock.now + yieldRestMillis
		y.changed = y.changed || round.sparing > 0
		return true
	case round.trimmedAt == 0:
		round.trimmedAt = y.journal.await()
		y.changed = true
	}
	if !y.journal.isApplied(round.trimmedAt) {
		return false
	}
	return round.shortfall.bytes == 0 || y.hasStoreFinished(round)
}

func (y *yielder) hasStoreFinished(round *yieldRound) bool {
	passed := y.store.MaintenancePasses()
	switch {
	case round.endsAt == 0:
		round.endsAt = y.clock.now
		if y.store.IsFullElsewhere() {
			round.endsAt += yieldRestMillis
		}
	case round.passes > 0 && passed > round.passed:
		round.passes--
	default:
		return round.passes == 0 && y.clock.now >= round.endsAt
	}
	round.passed = passed
	if round.passes > 0 {
		y.store.Press()
	}
	return round.passes == 0 && y.clock.now >= round.endsAt
}

func (y *yielder) nextTimer() int64 {
	if y.round != nil && y.round.passes == 0 && y.round.endsAt != 0 {
		return y.round.endsAt
	}
	return queue.Never
}
