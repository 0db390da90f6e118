package engine

import (
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// publisher takes a send from its producer to the journal:
//
//  1. send finds the destination.
//  2. offer drops a duplicate, has the matcher list the backlogs that the message
//     enters, and asks admission whether they can take it.
//  3. publish appends one record, which names them all and has the body.
//
// A send that is not stored is answered by the responder, or waits in blockedSends.
type publisher struct {
	settings  *Settings
	clock     *clock
	ids       *idSource
	memory    *memoryBudget
	journal   *journal
	notifier  *notifier
	resolver  *resolver
	responder *responder
	blocked   *blockedSends
	bypass    *bypass
	audits    *audits
	fencer    *fencer
	undecided *undecidedSet

	matcher   matcher
	admission admission

	// Buffers.
	stage     record.Stage
	ordering  []byte
	withTopic []byte
	view      message.View
}

// send deals with a client's message.
func (p *publisher) send(send *submission) {
	if send.Transaction != nil && send.Transaction.repeated {
		p.responder.confirmUnlogged(send)
		return
	}
	address := send.target()
	send.address = address.Name
	if p.audits.isRepeat(send) {
		p.responder.confirmRepeat(send, p.resolver.withoutCreating(address))
		return
	}
	to, fault := p.destinationOf(send, address)
	if fault == nil && to.carriesReplies() {
		fault = addressReply(send, &p.view, p.clock.now)
	}
	p.stampOrdering(to, send)
	switch {
	case (send.Transaction != nil || send.DropsLateReply) && requesterGone(address, fault):
		p.responder.dropReply(send)
	case fault != nil:
		p.responder.refuse(send, to, fault)
	case p.blocked.mustQueueUp(send, to):
		p.blocked.add(send, to, nil)
	default:
		if full := p.offer(send, to); full != nil {
			p.blocked.add(send, to, full)
		}
	}
}

// destinationOf returns a send's destination, and why it is refused if it is. A
// refused send may have both, so that the refusal is counted there.
func (p *publisher) destinationOf(send *submission, address broker.Address) (*destination, *broker.Error) {
	switch {
	case send.Denied:
		return p.resolver.withoutCreating(address), send.Fault
	case address.Name == "":
		return nil, cmp.Or(send.Fault, broker.Refuse(broker.Invalid, "the producer has no address, and neither has the message"))
	}
	to, err := p.resolver.forProducer(send.producer, address)
	send.producer.last.used = true
	if send.Fault != nil {
		return to, send.Fault
	}
	return to, err
}

// stampOrdering gives a send with no ordering group that of its policy. The destination may be nil.
func (p *publisher) stampOrdering(to *destination, send *submission) {
	if len(send.Ordering) > 0 {
		return
	}
	send.orderedByPolicy = true
	if to == nil {
		send.Ordering = []byte(p.settings.Policy(send.address).OrderingGroup)
	} else if to.rules().OrderingGroup != "" {
		p.ordering = append(p.ordering[:0], to.rules().OrderingGroup...)
		send.Ordering = p.ordering
	}
}

// offer stores or answers a send, or else returns the backlog for whose room it must wait.
func (p *publisher) offer(send *submission, to *destination) (full *backlog) {
	// A blocked send may have come again on another connection, and been stored from there.
	if p.audits.isRepeat(send) {
		p.responder.confirmRepeat(send, to)
		return nil
	}
	if to.Kind == broker.AnyKind {
		return p.offerParts(send, to)
	}
	var claim record.KeyClaim
	if len(send.DuplicateKey) > 0 {
		claim = p.claimAt(to, send)
		if claim.Owner != 0 && to.keys.has(claim.Key) {
			to.counters.addDuplicate()
			p.responder.confirmUnstored(send)
			return nil
		}
	}
	if send.Scheduled && !send.isInbound() {
		return p.schedule(send, to, &claim)
	}
	backlogs := p.matcher.match(to, send)
	if p.matcher.orderedTap {
		var forked fork
		forked.add(send, to, backlogs, claim)
		return p.offerFork(send, to, &forked)
	}
	full, err := p.admission.check(send, backlogs)
	switch {
	case full != nil:
		return full
	case err != nil:
		p.responder.refuse(send, to, err)
	case len(backlogs) == 0:
		p.fencer.lift(send)
		to.counters.addUnrouted()
		p.responder.confirmUnrouted(send)
	default:
		p.fencer.lift(send)
		p.publish(send, to, backlogs, &claim)
	}
	return nil
}

// publish appends a send, which is confirmed once that record is applied, unless the bypass takes it.
func (p *publisher) publish(send *submission, to *destination, backlogs []*backlog, claim *record.KeyClaim) {
	published := &p.stage.Publication
	p.describe(published, send, backlogs)
	p.admission.lastValues.stamp(published, send, backlogs)
	published.Claim = *claim
	published.Audit.Sequence = 0
	p.noteOrigin(published, send, backlogs, published.Message.Durable)
	to.counters.addPublished()

	wire := p.storedBytes(send, to, backlogs)
	if p.bypass.takes(send, published, backlogs) {
		p.bypass.enter(published, wire, send.Blob)
		p.notifier.confirmNow(send.producer, send.Token)
		return
	}
	data := p.encode(p.journal.begin(), send, to, backlogs)
	p.journal.appendWithBody(data, published.Message.Position, wire, send.Blob, published.Message.Durable)
	p.journal.incur(len(backlogs) - 1)
	p.confirm(send, p.expectReceipt(send, backlogs))
}

// confirm follows the appending of a send's record. The receipt may be nil.
func (p *publisher) confirm(send *submission, receipt *expectedReceipt) {
	if receipt != nil && send.Transaction == nil {
		p.notifier.answerWhenApplied(answer{client: send.producer.client, kind: Confirmed, link: send.producer.link, token: send.Token, count: 1, receipt: receipt})
		return
	}
	if receipt != nil && send.Transaction.receipt == nil {
		send.Transaction.receipt = receipt
	}
	if send.Transaction != nil && send.Transaction.branch != nil {
		// A crash loses a branch that is not prepared, so a sync for this would only stand in the way of the prepare's.
		p.notifier.confirmNow(send.producer, send.Token)
		return
	}
	p.notifier.confirmSend(send.producer, send.Token)
}

// noteOrigin adds the number by which a send that comes again is recognised, if it has one.
func (p *publisher) noteOrigin(published *record.Publication, send *submission, backlogs []*backlog, durable bool) {
	if send.isInbound() {
		p.noteInbound(published, send, backlogs)
	}
	if send.Sequence != 0 && send.Transaction == nil {
		p.audits.take(send.producer.identity, send.Sequence, durable, &published.Audit)
	}
}

// encode appends the record of the publication that has been described, and takes its duplicate key.
func (p *publisher) encode(data []byte, send *submission, to *destination, backlogs []*backlog) []byte {
	published := &p.stage.Publication
	if transaction := send.Transaction; transaction != nil {
		p.stage.Transaction = transaction.id
		p.stage.Index = transaction.noteSend(to, backlogs, published, p.memory)
		if published.Message.Retained {
			p.undecided.Put(transaction.id, transaction)
		}
		return p.stage.Append(data)
	}
	if published.Claim.Owner != 0 {
		to.keys.claim(published.Claim.Key)
	}
	return published.Append(data)
}

// storedBytes returns a message's bytes for the journal. One that enters a wildcard subscription must
// name its topic, since some protocols tell each subscriber that.
func (p *publisher) storedBytes(send *submission, to *destination, backlogs []*backlog) []byte {
	if send.producer.receipts || !p.matcher.matchedByWildcard(to, backlogs) {
		return send.Wire
	}
	return p.withTopics(send, to.Name)
}

// withTopics returns a message's bytes, which name these topics unless there are none.
func (p *publisher) withTopics(send *submission, topics string) []byte {
	if topics == "" || p.view.Reset(send.Wire) != nil || string(p.view.Topic()) == topics {
		return send.Wire
	}
	p.withTopic = p.view.AppendWithTopic(p.withTopic[:0], topics)
	return p.withTopic
}

// describe gives a message its id and its entries, and counts it as coming to each backlog.
func (p *publisher) describe(published *record.Publication, send *submission, backlogs []*backlog) {
	now := p.clock.now
	described := &published.Message
	*described = queue.Message{}
	described.Position = p.ids.next()
	described.Displacement = send.displacement
	described.Size = send.Size
	described.Arrived = now
	described.Expires = send.Expires
	described.Priority = min(send.Priority, 9)
	described.Group = send.Group
	described.ClosesGroup = send.ClosesGroup && len(send.Group) > 0
	described.Ordering = send.Ordering
	if send.Due > now {
		described.Attempts.Due = send.Due
	}
	availableAtOnce := send.Transaction == nil && send.Due <= now
	published.RoutedKind = broker.AnyKind
	published.Hop = record.Hop{}
	published.Entries = published.Entries[:0]
	for _, each := range backlogs {
		described.Durable = described.Durable || (send.Durable && each.durable)
		if each.Kind == broker.Log {
			described.Retained, described.Partition = true, send.Partition
			described.Sender = send.senderTag()
		}
		each.coming.add(1, send.Size)
		published.Entries = append(published.Entries, record.Entry{Queue: each.ID, Marked: availableAtOnce && each.expectsDelivery()})
	}
}

// noteInbound adds what is logged of the way that another broker's message has come.
func (p *publisher) noteInbound(published *record.Publication, send *submission, backlogs []*backlog) {
	if send.producer.inbound.series.doubts(send.hop.Number) {
		published.Message.Attempts.Deliveries = 1
	}
	send.claimNumber(published)
	// The record of a message that is not durable is lost in a crash. A copy that
	// came afterwards would pass for new, so its number is stored before any consumer sees it.
	isLocal := func(each *backlog) bool { return each.asTransit() == nil && each.owner == nil }
	if !published.Message.Durable && slices.ContainsFunc(backlogs, isLocal) {
		p.responder.logSeen(send, true)
	}
}
