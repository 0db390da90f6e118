package engine

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

const (
	// MaxPrepared is how many transactions may be in doubt. They also have an eighth of the capacity, besides their sends.
	MaxPrepared = 10_000
	// About the memory of one, and of each backlog that it concerns.
	preparedBytes, pinBytes = 1536, 96
	// withholdWork is what it costs to withhold one message.
	withholdWork = 3
)

// prepared is a transaction in doubt, as this run holds it. Its sends still count as coming to their
// backlogs, which keeps their room.
type prepared struct {
	record.Prepare
	// transaction has ended, and has only what the commit needs.
	transaction *Transaction
	// pins has the backlogs that it sends to or has consumed from, oldest first.
	pins     []*backlog
	withheld []withheldMessage
	// serial is its key in the preparedSet.
	serial  uint64
	charged int64
	// checking is nil unless it is a half message.
	checking *checking
}

// withheldMessage is one that a prepared transaction has consumed.
type withheldMessage struct {
	source   *backlog
	position uint64
	// keeper is the consumer whose client still has the message after a rollback, or nil.
	keeper  *Consumer
	receipt queue.Receipt
}

func (p *prepared) memoryWith(consumed, pins int) int64 {
	size := preparedBytes + prepareMemory(&p.Prepare) + int64(consumed)*int64(unsafe.Sizeof(withheldMessage{})) + int64(pins)*pinBytes
	if broker.IsHalf(p.Name) {
		size += halfBytes
	}
	return size
}

// preparedSet has this run's transactions in doubt.
type preparedSet struct {
	memory    *memoryBudget
	meter     *meter
	halves    *halves
	undecided *undecidedSet
	// all is oldest first.
	all        ordered.Table[*prepared]
	lastSerial uint64
	charged    int64
}

// room returns nil if one more may be added. The only one always may, and so a full broker stops no consumer.
func (s *preparedSet) room(size int64) *broker.Error {
	const remedy = "let their managers or producers finish them, or see towline transaction list"
	switch count := s.all.Len(); {
	case count >= MaxPrepared:
		return broker.Refuse(broker.LimitExceeded, "the broker has its limit of %d prepared transactions; %s", MaxPrepared, remedy)
	case count > 0 && s.charged+size > s.memory.Capacity/8:
		return broker.Refuse(broker.LimitExceeded, "%d prepared transactions take their share of the memory (limits.memory); %s", count, remedy)
	default:
		return nil
	}
}

func (s *preparedSet) add(added *prepared, size int64) {
	s.lastSerial++
	added.serial = s.lastSerial
	added.transaction.prepared = added
	s.all.Put(added.serial, added)
	s.undecided.Put(added.Transaction, added.transaction)
	s.halves.add(added)
	s.charge(added, size)
	for each, staged := range added.transaction.staged {
		each.staging = each.staging.plus(staged)
	}
}

func (s *preparedSet) remove(removed *prepared) {
	s.all.Delete(removed.serial)
	s.undecided.Delete(removed.Transaction)
	s.halves.remove(removed)
	s.charge(removed, -removed.charged)
	for each, staged := range removed.transaction.staged {
		each.staging = each.staging.minus(staged)
	}
}

func (s *preparedSet) charge(of *prepared, size int64) {
	of.charged += size
	s.charged += size
	s.memory.Add(budget.Staged, size)
}

// addPin does nothing if the transaction has that one.
func (s *preparedSet) addPin(to *prepared, added *backlog) {
	at, found := slices.BinarySearchFunc(to.pins, added, oldestFirst)
	if !found {
		to.pins = slices.Insert(to.pins, at, added)
		s.charge(to, pinBytes)
	}
}

// checkDeletion refuses to delete a durable destination, or a topic with a durable subscription or a log, that a commit will need.
func (s *preparedSet) checkDeletion(doomed *destination) *broker.Error {
	goesToo := func(b *backlog) bool {
		belongs := doomed.Kind == broker.Topic && (b.Kind == broker.Subscription || b.Kind == broker.Log) && b.Topic == doomed.Name
		return b.durable && !b.deleted && (b.base() == doomed || belongs)
	}
	for _, each := range s.all.All() {
		s.meter.spend(1 + len(each.pins)/takenPerUnit)
		if slices.ContainsFunc(each.pins, goesToo) {
			return broker.Refuse(broker.InUse, "the %s cannot be deleted while the prepared transaction %s has messages for it or from it; %s",
				doomed, each.Name, each.remedy())
		}
	}
	return nil
}

func (p *prepared) remedy() string {
	if p.checking != nil {
		return "have a producer of its group send a message, or run towline transaction commit " + p.Name + ", or rollback"
	}
	return "let its manager finish it, or run towline transaction commit " + p.Name + ", or rollback"
}

// preparer prepares transactions, and carries out the decisions about them.
type preparer struct {
	*transactions
	store   *store.Store
	catalog *catalog
	log     *preparedLog
	set     *preparedSet

	decide record.Decide
}

// plan makes every check, and changes nothing.
func (p *preparer) plan(open *branch) (*prepared, *broker.Error) {
	transaction := open.transaction
	if err := p.store.Allows(store.Format2); err != nil {
		return nil, broker.Refuse(broker.NotAllowed, "a transaction cannot be prepared yet: %v", err)
	}
	p.jobs.meter.spend(len(transaction.taken) / takenPerUnit)
	if slices.ContainsFunc(transaction.taken, func(each takenMessage) bool { return each.outcome != queue.Accept }) {
		return nil, broker.Refuse(broker.NotAllowed, "a prepared transaction can only acknowledge messages")
	}
	var consumed record.Commit
	addRemovals(&consumed, transaction.taken)
	planned := &prepared{
		Prepare: record.Prepare{
			Transaction: transaction.id, Name: open.name, Owner: open.owner, Time: p.clock.now, Sends: transaction.sends, Half: open.half,
			Removals: consumed.Removals,
		},
		transaction: transaction,
	}
	planned.pin(transaction.sources)
	return planned, p.set.room(planned.memoryWith(len(transaction.taken), len(planned.pins)))
}

func (p *prepared) pin(sources []*backlog) {
	p.pins = append(p.transaction.staged.backlogs(), sources...)
	slices.SortFunc(p.pins, oldestFirst)
	p.pins = slices.Compact(p.pins)
}

// prepare carries out a plan. It calls then once the consumed messages are withheld, which may take many
// turns. The transaction's client is occupied meanwhile, and nothing may be decided.
func (p *preparer) prepare(planned *prepared, then func()) {
	transaction := planned.transaction
	client, taken := transaction.client, transaction.taken
	p.end(transaction)
	transaction.client, transaction.taken, transaction.sources, transaction.freed = nil, nil, nil, nil
	p.set.add(planned, planned.memoryWith(len(taken), len(planned.pins)))
	p.journal.append(planned.Append(p.journal.begin()), true)
	if len(taken) == 0 {
		then()
		return
	}

	planned.withheld = make([]withheldMessage, 0, len(taken))
	withhold := func(each takenMessage, _ uint64) bool {
		p.withhold(planned, &each)
		return false
	}
	p.runFor(client, eachOf(p.jobs.meter, &taken, withhold), then)
}

// runFor occupies a client with work that counts as a recall, so that the client's leaving and the broker's stop come after it.
func (p *preparer) runFor(client *Client, work step, then func()) {
	p.occupier.occupy(client)
	finish := func(uint64) bool {
		then()
		p.occupier.vacate(client)
		return false
	}
	running := &recall{consumers: p.consumers, client: client}
	running.start(work, finish)
}

func (p *preparer) withhold(into *prepared, taken *takenMessage) {
	consumer, source := taken.consumer, taken.consumer.source
	if source.deleted {
		taken.forget()
		return
	}
	p.jobs.meter.spend(withholdWork)
	kept := withheldMessage{source: source, position: taken.position}
	kept.receipt = source.queue.Withhold(consumer.at, taken.position, p.clock.now)
	if taken.kept && !consumer.closed {
		kept.keeper = consumer
	}
	into.withheld = append(into.withheld, kept)
	source.wake()
}

// commit cannot fail. Duplicates are found only now, so a message that another sender repeated meanwhile is stored once whatever is decided.
func (p *preparer) commit(ended *prepared, outcome record.Outcome, confirmation answer) {
	transaction := ended.transaction
	p.set.remove(ended)
	commit := *p.describeCommit(transaction, transaction.staged.backlogs())
	commit.Removals = ended.Removals

	work := transaction.entries + len(ended.withheld)
	if p.isLarge(work) {
		transaction.client, transaction.confirmation = confirmation.client, confirmation
		transaction.claims.lend()
		p.beginEnding(transaction)
		p.logDecision(ended, outcome, &commit)
		return
	}
	transaction.claims.claimEach()
	transaction.claims.finish(p.memory)
	p.logDecision(ended, outcome, &commit)
	p.journal.incur(work)
	p.notifier.answerWhenApplied(confirmation)
}

func (p *preparer) logDecision(ended *prepared, outcome record.Outcome, commit *record.Commit) {
	decision := decisionOf(ended.Name, ended.Owner, outcome)
	p.log.heuristics.expect(decision, ended.Name)
	p.decide = record.Decide{Decision: decision, Window: p.log.expect(decision), Commit: *commit}
	p.journal.append(p.decide.Append(p.journal.begin()), true)
	p.decide = record.Decide{}
}

// undo rolls back, and answers once the consumed messages are back in place. Their queues are suspended until then.
func (p *preparer) undo(ended *prepared, outcome record.Outcome, confirmation answer) {
	p.set.remove(ended)
	ended.transaction.claims.finish(p.memory)
	p.logDecision(ended, outcome, &record.Commit{Transaction: ended.Transaction})

	for _, each := range ended.pins {
		each.queue.Suspend()
	}
	release := func(each withheldMessage, _ uint64) bool {
		// A client replays nothing for an operator's rollback, of which it does not hear.
		p.release(&each, !outcome.IsHeuristic())
		return false
	}
	p.runFor(confirmation.client, eachOf(p.jobs.meter, &ended.withheld, release), func() {
		for _, each := range ended.pins {
			each.queue.Proceed()
		}
		p.jobs.meter.spend(len(ended.pins))
		p.notifier.answerWhenApplied(confirmation)
	})
}

func (p *preparer) release(withheld *withheldMessage, replayed bool) {
	source, keeper := withheld.source, withheld.keeper
	if source.deleted {
		return
	}
	p.jobs.meter.spend(rollBackWork)
	source.refreshPolicy()
	source.wake()
	if replayed && keeper != nil && !keeper.closed {
		source.queue.Reinstate(keeper.at, withheld.position, withheld.receipt, p.clock.now)
	} else {
		source.queue.Restore(withheld.position, p.clock.now)
	}
}

// resume takes over the transactions that earlier runs have left in doubt, and returns them oldest first.
func (p *preparer) resume() []*prepared {
	var all []*prepared
	for _, logged := range p.log.inDoubt.All() {
		all = append(all, &prepared{Prepare: *logged, transaction: p.restage(logged)})
	}
	slices.SortStableFunc(all, func(a, b *prepared) int { return cmp.Compare(a.Time, b.Time) })
	for _, each := range all {
		each.pin(p.withholdAgain(each))
		p.set.add(each, each.memoryWith(len(each.withheld), len(each.pins)))
	}
	return all
}

// restage counts the sends that have survived, as their run did when it staged them.
func (p *preparer) restage(logged *record.Prepare) *Transaction {
	transaction := &Transaction{id: logged.Transaction, ended: true, sends: logged.Sends}
	var published record.Publication
	count := func(index uint64) {
		if owner, found := p.catalog.byID.Get(published.Claim.Owner); found {
			transaction.claims.add(owner, published.Claim.Key, index, p.memory)
		}
		for _, entry := range published.Entries {
			if to := p.catalog.backlogWithID(entry.Queue); to != nil {
				to.coming.add(1, published.Message.Size)
				transaction.staged.add(to, published.Message.Size)
				transaction.entries++
			}
		}
	}
	if sends := p.committer.staged.byTransaction[logged.Transaction]; sends != nil {
		for _, chunk := range sends.chunks {
			chunk.Each(&published, count)
		}
	}
	return transaction
}

// withholdAgain returns the backlogs that still have some of the consumed messages.
func (p *preparer) withholdAgain(resumed *prepared) (sources []*backlog) {
	for _, removal := range resumed.Removals {
		source, before := p.catalog.backlogWithID(removal.Queue), len(resumed.withheld)
		for position := range removal.Positions.All {
			if source != nil && source.queue.WithholdWaiting(position) {
				resumed.withheld = append(resumed.withheld, withheldMessage{source: source, position: position})
			}
		}
		if len(resumed.withheld) > before {
			sources = append(sources, source)
		}
	}
	return sources
}
