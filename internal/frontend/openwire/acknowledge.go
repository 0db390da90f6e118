package openwirefront

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

// poisonCondition is the rejection of a message that the client has given up on.
const poisonCondition = "activemq:poison"

// acknowledge ignores what a consumer does not have, as after a failover, unless a transaction relies on it.
func (all *consumers) acknowledge(ack *openwire.MessageAck) {
	c, k := all.conn, all.find(ack.Consumer)
	c.failover.endReplay()
	switch {
	case ack.AckType > openwire.AckExpired || ack.AckType == openwire.AckUnmatched:
		c.answer(ack.Header, broker.Refuse(broker.Invalid, "a client cannot send an acknowledgement of type %d", ack.AckType))
		return
	case k == nil:
		if consumes(ack) && !c.advisories.has(ack.Consumer) {
			c.transactions.fail(ack.Transaction, errStaleAck)
		}
	case k.awaitsOtherBranch(ack):
		// Another connection may have ended that branch, and the news of it may be on its way.
		resume, kept := c.hold(), *ack
		c.client.WhenStored(func() {
			k.acknowledge(&kept)
			all.flow()
			c.confirm(kept.Header)
			resume()
		})
		return
	default:
		k.acknowledge(ack)
	}
	c.confirm(ack.Header)
}

// consumes reports whether an acknowledgement finishes its messages, or gives them to its transaction.
func consumes(ack *openwire.MessageAck) bool {
	return ack.AckType == openwire.AckStandard || ack.AckType == openwire.AckIndividual
}

// numberOf returns that of the dispatch which an id names, or 0. An id from an earlier socket stands for the
// same message's dispatch on this one.
func (k *consumer) numberOf(id openwire.MessageID) int64 {
	if !k.all.isEarlier(id) && id.BrokerSequence <= k.all.lastNumber {
		return id.BrokerSequence
	}
	if id.Sequence == 0 {
		return 0
	}
	return k.ledger.numberOf(positionOf(id))
}

// covered returns an acknowledgement's dispatches, finished ones too, and whether its last one is known.
func (k *consumer) covered(ack *openwire.MessageAck) (dispatches []dispatch, known bool) {
	last := k.numberOf(ack.Last)
	first := last
	if ack.AckType != openwire.AckIndividual && ack.AckType != openwire.AckExpired && ack.First != ack.Last {
		first = k.numberOf(ack.First)
	}
	return k.ledger.between(min(first, last), max(first, last)), last != 0
}

func (k *consumer) awaitsOtherBranch(ack *openwire.MessageAck) bool {
	if k.all.conn.transactions.branches == 0 || ack.AckType == openwire.AckDelivered {
		return false
	}
	dispatches, _ := k.covered(ack)
	for index := range dispatches {
		if in := dispatches[index].in; in != nil && in.id != ack.Transaction {
			return true
		}
	}
	return false
}

func (k *consumer) acknowledge(ack *openwire.MessageAck) {
	k.noteHabit(ack)
	k.noteCopies(ack)
	if k.reportsHidden(ack) {
		k.repeatPull(ack.Last.BrokerSequence)
	}
	unfinished := k.ledger.unfinished
	if ack.AckType == openwire.AckDelivered {
		k.ledger.markReadTo(k.numberOf(ack.Last))
	} else {
		k.settleCovered(ack)
	}
	k.all.dispatches -= unfinished - k.ledger.unfinished
	k.ledger.tidy()
	k.flowSoon()
}

// reportsHidden reports whether the client has kept a duplicate from its application. One that a transaction
// had before a failover is reported as delivered, and only such a report has no first id.
func (k *consumer) reportsHidden(ack *openwire.MessageAck) bool {
	if ack.AckType == openwire.AckDelivered {
		return ack.First.Sequence == 0 && k.all.conn.failover.reconnected
	}
	return ack.AckType == openwire.AckPoison && isSuppression(ack.PoisonCause.Text)
}

func (k *consumer) settleCovered(ack *openwire.MessageAck) {
	all := &k.all.conn.transactions
	dispatches, known := k.covered(ack)
	var within *transaction
	if consumes(ack) && !k.browses && !ack.Transaction.IsZero() {
		within = all.byID[ack.Transaction]
		if within == nil {
			return
		}
		if !known || k.hasCopy(ack, dispatches) {
			k.refuseCopy(within)
			return
		}
		if k.isDoubtful(ack, dispatches) {
			within.inGateway.Fail(errDoubtfulAck)
		}
		within.hasAcks = true
	}
	if ack.AckType == openwire.AckRedelivered || (within != nil && within.id.IsXA()) {
		if refusal := k.checkCarried(ack, dispatches, within); refusal != nil {
			within.inGateway.Fail(refusal)
		}
	}
	exact := known && k.isExact(ack, dispatches)
	if within != nil && !exact {
		within.inGateway.Fail(broker.Refuse(broker.OutOfOrder, "it acknowledged a range with more messages than the client had received"))
	}
	for index := range dispatches {
		each := &dispatches[index]
		switch {
		case !known || each.finished || each.in != nil:
		case k.browses:
			k.ledger.finish(each)
		case exact || each.position == positionOf(ack.Last) || each.position == positionOf(ack.First):
			k.settle(each, ack, within)
		}
	}
	if known && !exact {
		k.ledger.markReadTo(dispatches[len(dispatches)-1].number)
	}
}

// isExact reports whether the application has had all of an acknowledgement's range. That is in doubt only if the
// client may have taken messages out of their order: by priority, or on an earlier socket. Otherwise the count
// is no guide, since a listener's failure can leave it short.
func (k *consumer) isExact(ack *openwire.MessageAck, dispatches []dispatch) bool {
	count, fits := countOf(ack), countOpen(dispatches) <= countOf(ack)
	switch {
	case len(dispatches) <= 1:
		return true
	case k.ledger.mayBeReordered:
		passesOlder := count > 1 && ack.Transaction.IsZero() && countOpen(k.ledger.between(0, dispatches[0].number-1)) > 0
		return fits && !passesOlder
	default:
		return fits || (!k.all.isEarlier(ack.First) && ack.First.BrokerSequence < ack.Last.BrokerSequence)
	}
}

// countOf returns how many messages an acknowledgement is for. A probe at either end is none.
func countOf(ack *openwire.MessageAck) int {
	count := int(ack.Count)
	if isNotice(ack.First) || isNotice(ack.Last) {
		count--
	}
	return max(count, 1)
}

func countOpen(dispatches []dispatch) (count int) {
	for index := range dispatches {
		if each := &dispatches[index]; !each.finished && each.in == nil {
			count++
		}
	}
	return count
}

func countUnfinished(dispatches []dispatch) (count int) {
	for index := range dispatches {
		if !dispatches[index].finished {
			count++
		}
	}
	return count
}

func (k *consumer) settle(each *dispatch, ack *openwire.MessageAck, within *transaction) {
	settlement := gateway.Settlement{Outcome: gateway.Accept}
	switch {
	case within != nil:
		k.inGateway.Settle(each.position, &gateway.Settlement{Outcome: gateway.Accept, Transaction: within.inGateway, Kept: true})
		k.ledger.markRead(each)
		each.in = within
		within.enlisted = append(within.enlisted, enlistment{k, each.number})
		return
	case ack.AckType == openwire.AckRedelivered:
		if !each.countedAtRollback {
			k.inGateway.Replayed(each.position)
		}
		each.replayed = true
		each.countedAtRollback = false
		return
	case ack.AckType == openwire.AckExpired:
		settlement.Outcome = gateway.Expire
		k.lastExpired = each.number
	case ack.AckType == openwire.AckPoison:
		settlement = k.judgePoison(each, ack.PoisonCause.Text)
	}
	k.inGateway.Settle(each.position, &settlement)
	k.ledger.finish(each)
}

func isSuppression(cause string) bool {
	return strings.HasPrefix(cause, "Suppressing duplicate delivery")
}

// judgePoison tells a message that has failed from one that the client has discarded on arrival, through no fault of its own.
func (k *consumer) judgePoison(each *dispatch, cause string) gateway.Settlement {
	all := k.all
	changes := all.resends[each.position]
	switch {
	case isSuppression(cause):
		// The application may have processed it, or its listener may have failed while the socket was lost.
		changes.salt = each.number
	case each.blameless && !each.replayed && isCheckOnArrival(cause):
		// The id stays, since after a failover the client commits nothing until it has seen that one again.
		changes.asNew = true
	default:
		return gateway.Settlement{Outcome: gateway.Reject, Condition: poisonCondition, Description: cause}
	}
	all.resendAs(each.position, changes)
	return gateway.Settlement{Outcome: gateway.Unseen}
}

// isCheckOnArrival recognises the client's words for a message that came with more redeliveries than its policy allows.
func isCheckOnArrival(cause string) bool {
	opening, _, _ := strings.Cut(strings.ToLower(cause), " exceeds ")
	return strings.Contains(opening, "dispatch")
}
