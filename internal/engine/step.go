package engine

import "github.com/towline-mq/towline/internal/budget"

// Step does a turn of all that is due, and posts the clients' events. Call it after commands, after a
// flush, at NextTimer, and again while Busy.
func (e *Engine) Step() { e.StepWithin(e.TurnSize) }

// StepWithin is Step for a turn of about limit units. Long work has a part of each, so it always goes on.
func (e *Engine) StepWithin(limit int) {
	e.scheduler.fireTimers(e.clock.now)
	e.applying.advance(limit / 2)
	if e.mayRunAhead() {
		e.jobs.advance(limit / 2)
		e.tidyRouting(limit / 4)
	}
	end := e.meter.total + uint64(limit)
	// What one pass appends may be volatile, and so let the next one go on.
	for pass := range 3 {
		e.catchUpWithJournal()
		resumes := pass == 0 && e.mayResume()
		if !e.scheduler.hasWoken() && !resumes {
			break
		}
		e.dispatcher.serveWoken(e.meter.left(end))
		if resumes {
			e.dispatcher.serveUnfinished(max(e.meter.left(end), limit/4))
		}
	}
	e.journal.closeList()
	e.chargeBodyTable()
	e.yielder.advance()
	e.consumers.unsettled.review()
	e.notifier.post()
}

// catchUpWithJournal applies what needs no flush, and does what waited for records.
func (e *Engine) catchUpWithJournal() {
	e.journal.closeList()
	e.bypass.applyRemovals()
	e.Store.ApplyVolatile()
	e.notifier.releaseApplied()
	e.consumers.unsettled.review()
	if e.routes.unannounced {
		e.advertiser.announce()
	}
	if e.mayRetry() {
		e.blocked.retry(max(e.TurnSize/4, 1))
	}
}

// Follow takes the place of Step in an engine that only applies another's records.
func (e *Engine) Follow() {
	e.applying.advance(e.TurnSize)
	e.jobs.advance(e.TurnSize)
	e.scheduler.woken.visit(e.meter, e.TurnSize, func(woken *backlog, _ int) { woken.chargeMemory(e.memory) })
	e.chargeBodyTable()
}

func (e *Engine) chargeBodyTable() {
	e.memory.recharge(budget.Indexes, &e.memory.bodyTable, e.Store.IndexBytes())
}

// BusyFollowing reports whether Follow has more to do now.
func (e *Engine) BusyFollowing() bool {
	return e.applying.hasWork() || e.jobs.hasWork() || e.scheduler.hasWoken()
}

// Busy reports whether Step has more to do now.
func (e *Engine) Busy() bool {
	return e.scheduler.hasWoken() || e.mayResume() || e.applying.hasWork() || ((e.jobs.hasWork() || e.hasRoutingToTidy()) && e.mayRunAhead()) ||
		e.journal.canApply() || e.notifier.canRelease() || e.mayRetry() || e.routes.unannounced
}

func (e *Engine) mayResume() bool { return e.scheduler.hasUnfinished() && e.mayRunAhead() }

func (e *Engine) mayRetry() bool { return e.blocked.hasWork() && e.mayRunAhead() }

// Urgent reports whether anything waits for the next flush. If not, the flush
// may be put off briefly, so that a sync for acknowledgements alone does not
// stand in the way of the next send's.
func (e *Engine) Urgent() bool { return e.journal.isAwaited() || e.Behind() }

// So much work may be appended and not applied. The broker's own may go further than its clients', so
// that they cannot keep it from its turns.
const (
	maxClientDebt = 3 * TurnSize
	maxOwnDebt    = maxClientDebt + maxClientDebt/2
)

// Behind reports whether clients with a heavy load must wait for a flush. Nothing else bounds the turn
// in which that is applied.
func (e *Engine) Behind() bool { return e.journal.isBehind() }

func (j *journal) isBehind() bool { return j.owed() > maxClientDebt }

func (e *Engine) mayRunAhead() bool { return e.journal.owed() <= maxOwnDebt }

// Incurred returns the work that all the records of this run take to apply.
func (e *Engine) Incurred() uint64 { return e.journal.debt.incurred }

// Horizon returns the sequence by which all that has been decided is applied.
func (e *Engine) Horizon() uint64 { return e.journal.horizon() }
