package openwirefront

import (
	"cmp"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

const (
	// sequenceBits is how much of a position goes in an id's sequence. The client's table of duplicates
	// takes time in proportion to a jump in that, and older ones overflow at 31 bits.
	sequenceBits = 20
	// noticeSession marks the ids of messages that the broker makes up.
	noticeSession = -1
	// maxResends bounds the messages that a connection remembers to send differently.
	maxResends = 4096
)

// numbering makes the ids of dispatches. JMSMessageID travels beside them, as the id's text view.
//
// An id follows from the message's position. So a client that fails over recognises what it had prefetched, and a
// dead letter that is retried is new to it. The broker's sequence in the id is the dispatch's number.
type numbering struct {
	// Numbers start from the time of day, so those of an earlier socket are lower.
	firstNumber, lastNumber int64
	// salt is that of the ids of messages that are no resends.
	salt          int64
	hasDispatched bool
	// resends has the messages that the client discarded unseen, by position.
	resends map[uint64]resend
}

// resend says how a message gets past what made the client discard it.
type resend struct {
	// salt, unless it is 0, makes the id a new one.
	salt int64
	// asNew hides that the message may have been delivered before.
	asNew bool
}

// isEarlier reports whether an id's number is from before this socket, as that of a missing id is too.
func (n *numbering) isEarlier(id openwire.MessageID) bool { return id.BrokerSequence < n.firstNumber }

// renewIDs makes the ids of this socket's dispatches differ from those of any other.
func (all *consumers) renewIDs() { all.salt = all.firstNumber }

func (all *consumers) newID(position uint64, session int64) openwire.MessageID {
	all.lastNumber++
	producer := openwire.ProducerID{Connection: openwire.ConnectionID(all.conn.client.Tag()), Session: session, Value: int64(position >> sequenceBits)}
	return openwire.MessageID{Producer: producer, Sequence: int64(position&(1<<sequenceBits-1)) + 1, BrokerSequence: all.lastNumber}
}

func (all *consumers) newNoticeID() openwire.MessageID {
	return all.newID(uint64(all.lastNumber), noticeSession)
}

func isNotice(id openwire.MessageID) bool { return id.Producer.Session == noticeSession }

func positionOf(id openwire.MessageID) uint64 {
	return uint64(id.Producer.Value)<<sequenceBits | uint64(id.Sequence-1)
}

// label is what a MessageDispatch says of a delivery, beside the message itself.
type label struct {
	id          openwire.MessageID
	destination openwire.Destination
	// redeliveries counts only failures, since the client discards a message unseen by this count. Any number
	// of crashes and lost connections make it 1.
	redeliveries int32
	// regrouped says that a failover has brought the message again, in a message group.
	regrouped bool
}

func (k *consumer) labelOf(d *gateway.Delivery) label {
	all := k.all
	changes := all.resends[d.Position]
	made, salt := label{destination: k.destination, redeliveries: int32(d.Failures())}, all.salt
	made.regrouped = all.conn.failover.reconnected && d.Redelivered() && all.conn.outgoing.outbound.Grouped()
	if made.regrouped {
		// The client may discard a known id, even one that it has never shown, and the rest of the group would then pass.
		salt = all.firstNumber
	}
	made.id = all.newID(d.Position, cmp.Or(changes.salt, salt))
	if made.redeliveries == 0 && d.Redelivered() && !changes.asNew {
		made.redeliveries = 1
	}
	if d.Source.Name != k.destination.Name && !k.destination.IsTemporary() {
		made.destination = all.conn.destinationOf(d.Source.Kind, d.Source.Name)
	}
	return made
}

// noteDispatch follows the start of a delivery's frame. ordered says that it is in an ordering group.
func (k *consumer) noteDispatch(d *gateway.Delivery, sent *label, ordered bool, priority uint8) {
	k.sent++
	k.all.dispatches++
	k.all.hasDispatched = true
	k.ledger.add(dispatch{
		number: sent.id.BrokerSequence, position: d.Position, delivery: d.Number(), regrouped: sent.regrouped,
		blameless: sent.redeliveries > 0 && d.Failures() == 0, mayBeKnown: d.Redelivered() && sent.id.Producer.Session == 0, ordered: ordered,
	}, priority)
	k.pull.end()
	if ordered {
		k.watchLateAcks()
	}
}

// resendAs has a message go out differently if it comes to this connection again.
func (all *consumers) resendAs(position uint64, changes resend) {
	if all.resends == nil || len(all.resends) >= maxResends {
		all.resends = map[uint64]resend{}
	}
	all.resends[position] = changes
}
