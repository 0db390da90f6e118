package stompfront

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/stomp"
)

// handle is what an ACK or NACK calls a message. Only 1.1 names the subscription.
type handle struct{ subscription, id string }

// unacknowledged is a message that the client has, from its MESSAGE until its ACK takes effect.
type unacknowledged struct {
	handle   handle
	of       *subscription
	position uint64
	size     int64
	// number is its place among its subscription's messages.
	number uint64
	// inTransaction says that an open transaction has settled it.
	inTransaction bool
}

// name returns the message-id and ack headers of the delivery whose head has been read, and notes what
// an ACK will call it. That is the message's own id, unless it could be mistaken.
func (all *subscriptions) name(s *subscription, d *gateway.Delivery) (messageID, ack string) {
	version := all.conn.parser.Version
	own := all.scratch[0].head.JMSMessageID()
	named := handle{id: own}
	if version == stomp.V11 {
		named.subscription = s.id
	}
	if own == "" || (!s.isFinal() && !survivesEveryClient(own)) {
		named.id = "ID:towline-" + strconv.FormatUint(d.Position, 10)
	}
	if s.isFinal() {
		return named.id, ""
	}
	for stem := named.id; all.unacknowledged[named] != nil; {
		all.collisions++
		named.id = stem + "-" + strconv.FormatUint(all.collisions, 10)
	}
	added := &unacknowledged{handle: named, of: s, position: d.Position, size: d.Size, number: s.sent}
	if all.unacknowledged == nil {
		all.unacknowledged = map[handle]*unacknowledged{}
	}
	all.unacknowledged[named] = added
	s.await(added)
	if version == stomp.V12 {
		return cmp.Or(own, named.id), named.id
	}
	return named.id, ""
}

// survivesEveryClient reports whether an id comes back as it was sent: clients differ on escapes and on spaces.
func survivesEveryClient(id string) bool {
	const maxLength = 256
	return len(id) <= maxLength && !strings.ContainsFunc(id, func(character rune) bool {
		return character <= ' ' || character > '~' || character == '\\'
	})
}

// await counts a message against the subscription's prefetch.
func (s *subscription) await(added *unacknowledged) {
	s.outstanding++
	s.outstandingSize += added.size
	if s.mode == ackCumulative {
		s.inOrder = append(s.inOrder, added)
	}
}

func (all *subscriptions) handleOf(frame *stomp.Frame) (named handle, refusal *broker.Error) {
	switch all.conn.parser.Version {
	case stomp.V12:
		named.id, refusal = required(frame, idHeader)
	case stomp.V11:
		named.subscription, refusal = required(frame, subscriptionHeader)
		if refusal == nil {
			named.id, refusal = required(frame, messageIDHeader)
		}
	default:
		named.id, refusal = required(frame, messageIDHeader)
	}
	return named, refusal
}

func (all *subscriptions) acknowledge(frame *stomp.Frame, outcome gateway.Outcome) *broker.Error {
	within, refusal := all.conn.transactionOf(frame)
	if refusal != nil {
		return refusal
	}
	named, refusal := all.handleOf(frame)
	found := all.unacknowledged[named]
	switch {
	case found != nil && !found.inTransaction:
		covered := found.of.upTo(found)
		all.settle(covered, outcome, within)
		if outcome == gateway.Accept && within == nil {
			for _, each := range covered[:len(covered)-1] {
				all.lapsed.add(each.handle, coveredByAck)
			}
		}
	case found == nil && all.isHarmless(frame, named):
	default:
		return cmp.Or(refusal, broker.Refuse(broker.NotFound,
			"no message %.100q waits for an acknowledgement: it has had one, or its subscription has ended or has ack:auto", named.id))
	}
	all.conn.confirm(frame)
	return nil
}

// isHarmless reports whether an ACK or NACK of no waiting message may pass. Threads that acknowledge
// beside each other, or beside an UNSUBSCRIBE, send such frames; but none is told what is not true.
func (all *subscriptions) isHarmless(frame *stomp.Frame, named handle) bool {
	_, inTransaction := frame.Headers.Lookup(transactionHeader)
	switch all.lapsed.take(named) {
	case coveredByAck:
		return frame.Command == stomp.Ack
	case returned:
		return !inTransaction && !receiptOf(frame).asked
	default:
		return frame.Command == stomp.Ack && all.needsNoAck(frame)
	}
}

// needsNoAck reports whether an ACK can only be for a message that needs none, which makes it harmless.
func (all *subscriptions) needsNoAck(frame *stomp.Frame) bool {
	if named := all.byID[frame.Headers.Get(subscriptionHeader)]; named != nil {
		return named.isFinal()
	}
	for _, each := range all.byID {
		if !each.isFinal() {
			return false
		}
	}
	return len(all.byID) > 0
}

// upTo takes the messages that an ACK of one covers.
func (s *subscription) upTo(last *unacknowledged) []*unacknowledged {
	if s.mode != ackCumulative {
		return []*unacknowledged{last}
	}
	count := slices.Index(s.inOrder, last) + 1
	covered := s.inOrder[:count]
	s.inOrder = s.inOrder[count:]
	if len(s.inOrder) == 0 {
		s.inOrder = nil
	}
	return covered
}

// settle takes some of one subscription's messages.
func (all *subscriptions) settle(covered []*unacknowledged, outcome gateway.Outcome, within *transaction) {
	s := covered[0].of
	for _, each := range covered {
		s.consumer.Settle(each.position, &gateway.Settlement{Outcome: outcome, Transaction: within.inGateway(), Kept: true})
		s.outstanding--
		s.outstandingSize -= each.size
		each.inTransaction = within != nil
	}
	if within != nil {
		within.acknowledged = append(within.acknowledged, covered...)
	} else {
		all.forget(covered)
	}
	s.consumer.Flow()
}

func (all *subscriptions) forget(settled []*unacknowledged) {
	for _, each := range settled {
		if all.unacknowledged[each.handle] == each {
			all.drop(each.handle)
		}
	}
}

// drop lets go of a table that a burst has grown, once that is empty.
func (all *subscriptions) drop(named handle) {
	const keptMessages = 8
	all.crowded = all.crowded || len(all.unacknowledged) > keptMessages
	delete(all.unacknowledged, named)
	if all.crowded && len(all.unacknowledged) == 0 {
		all.unacknowledged = nil
		all.crowded = false
	}
}

// restore leaves the messages of a transaction that was rolled back with their subscriptions.
func (all *subscriptions) restore(unsettled []*unacknowledged) {
	touched := map[*subscription]struct{}{}
	for _, each := range unsettled {
		each.inTransaction = false
		each.of.await(each)
		touched[each.of] = struct{}{}
	}
	for s := range touched {
		slices.SortFunc(s.inOrder, func(a, b *unacknowledged) int { return cmp.Compare(a.number, b.number) })
		s.consumer.Flow()
	}
}
