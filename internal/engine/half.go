package engine

import (
	"log/slog"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// The times between two checks of a half message, in milliseconds.
const (
	// The pause doubles from firstCheckPause to lastCheckPause, and is rareCheckPause after eagerChecks.
	firstCheckPause, lastCheckPause, rareCheckPause = 5_000, 30_000, 600_000
	eagerChecks                                     = 15
)

// One call hands out at most maxChecks, and no more once they have maxCheckBytes.
const maxChecks, maxCheckBytes = 64, 256 << 10

// halfBytes is about the memory of a half message beyond a prepared transaction's, if it is alone in its group.
const halfBytes = 256

// Half is what a half message has that other prepared transactions lack.
type Half = record.Half

// HalfCheck is a half message about which one of its producers is to be asked.
type HalfCheck struct {
	ID    broker.HalfID
	Topic string
	// Since is when it was stored, in epoch milliseconds.
	Since int64
	// Body must be released.
	Body store.Body
}

// ProducerGroup is who can be asked about a half message: the producers that one user has in a group.
type ProducerGroup struct{ User, Name string }

// checking is how far a half message's checks have come. It is not logged, so each run starts them afresh.
type checking struct {
	id    broker.HalfID
	dueAt int64
	count int
}

type groupHalves struct {
	// all is oldest first.
	all ordered.Table[*prepared]
	// None is due before dueAt.
	dueAt int64
}

// halves has the prepared transactions that are half messages, by who can be asked about them. The
// broker never decides one itself: only its producer knows whether the local transaction has happened.
type halves struct {
	clock  *clock
	meter  *meter
	logger *slog.Logger
	store  *store.Store
	staged *stagedSends

	byGroup map[ProducerGroup]*groupHalves
}

func (p *prepared) producerGroup() ProducerGroup { return ProducerGroup{p.Owner, p.checking.id.Group} }

// add ignores a transaction that is no half message, and so does remove.
func (h *halves) add(added *prepared) {
	if !broker.IsHalf(added.Name) {
		return
	}
	id, _ := broker.ParseHalfID(added.Name)
	added.checking = &checking{id: id, dueAt: added.Time + added.Half.CheckAfter}
	group := h.byGroup[added.producerGroup()]
	if group == nil {
		group = &groupHalves{dueAt: queue.Never}
		h.byGroup[added.producerGroup()] = group
	}
	group.all.Put(added.serial, added)
	group.dueAt = min(group.dueAt, added.checking.dueAt)
}

func (h *halves) remove(removed *prepared) {
	if removed.checking == nil {
		return
	}
	group := h.byGroup[removed.producerGroup()]
	group.all.Delete(removed.serial)
	if group.all.Len() == 0 {
		delete(h.byGroup, removed.producerGroup())
	}
}

// checkRound is what one call has handed out.
type checkRound struct {
	checks []HalfCheck
	size   int64
}

func (r *checkRound) isFull() bool { return len(r.checks) >= maxChecks || r.size >= maxCheckBytes }

func (h *halves) takeFrom(group *groupHalves, round *checkRound) {
	h.meter.spend(group.all.Len() / namesPerUnit)
	earliest := int64(queue.Never)
	for _, each := range group.all.All() {
		if round.isFull() {
			return
		}
		if each.checking.dueAt <= h.clock.now {
			h.take(each, round)
		}
		earliest = min(earliest, each.checking.dueAt)
	}
	group.dueAt = earliest
}

// take leaves a message due whose send is not yet applied.
func (h *halves) take(due *prepared, round *checkRound) {
	sends := h.staged.byTransaction[due.Transaction]
	if sends == nil {
		return
	}
	var published record.Publication
	sends.chunks[0].Next(&published)
	check := HalfCheck{ID: due.checking.id, Topic: due.Half.Topic, Since: due.Time, Body: h.store.Pin(published.Message.Position)}
	round.checks = append(round.checks, check)
	round.size += published.Message.Size

	if due.checking.count == eagerChecks {
		h.logger.Warn("a half message's producers have not decided it, and are asked only rarely from now on", "transaction", due.Name,
			"topic", due.Half.Topic, "remedy", due.remedy())
	}
	due.checking.advance(h.clock.now)
}

func (c *checking) advance(now int64) {
	pause := int64(rareCheckPause)
	if c.count < eagerChecks {
		pause = min(int64(firstCheckPause)<<c.count, lastCheckPause)
	}
	c.count++
	c.dueAt = now + pause
}

// PrepareHalf is Prepare for a branch with one send, whose name is a broker.HalfID.
func (e *Engine) PrepareHalf(caller Caller, name string, half Half) {
	if found := e.branches.byName[name]; found != nil {
		found.half = half
	}
	e.Prepare(caller, name)
}

// DueProducerGroups returns those that may have a half message due for a check, in no order.
func (e *Engine) DueProducerGroups() (due []ProducerGroup) {
	h := e.inDoubt.halves
	h.meter.spend(len(h.byGroup) / namesPerUnit)
	for name, group := range h.byGroup {
		if group.dueAt <= h.clock.now {
			due = append(due, name)
		}
	}
	return due
}

// TakeHalfChecks returns some of a group's half messages that are due for a check, and counts them as checked.
func (e *Engine) TakeHalfChecks(of ProducerGroup) []HalfCheck {
	var round checkRound
	if group := e.inDoubt.halves.byGroup[of]; group != nil {
		e.inDoubt.halves.takeFrom(group, &round)
	}
	return round.checks
}
