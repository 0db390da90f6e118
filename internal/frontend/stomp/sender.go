package stompfront

import (
	"strconv"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/stomp"
)

// sender passes a connection's SEND frames to its producer. A send's token is its frame's number.
type sender struct {
	conn     *conn
	producer *gateway.Producer
	// idPrefix starts the id of each message.
	idPrefix string

	// Room that is used again for each message.
	head    message.Head
	encoded []byte
}

func (s *sender) open(session string) {
	s.idPrefix = "ID:" + session + "-"
	// An anonymous producer needs no permit, and is never refused.
	s.producer, _ = s.conn.client.OpenProducer(gateway.ProducerOptions{}, s, func(string, *broker.Error) {})
}

// trim gives back the room that a long head has taken.
func (s *sender) trim() {
	const keptSize, keptProperties = 1 << 10, 32
	if cap(s.encoded) > keptSize || cap(s.head.Properties) > keptProperties {
		s.encoded = nil
		s.head = message.Head{}
	}
}

func (s *sender) take(step stomp.Step) *broker.Error {
	switch step.Kind {
	case stomp.FrameHead:
		return s.begin(step.Frame)
	case stomp.BodyPiece:
		s.producer.WriteContent(step.Body)
	default:
		s.producer.EndContent()
	}
	return nil
}

func (s *sender) begin(frame *stomp.Frame) *broker.Error {
	c := s.conn
	to, refusal := destinationOf(frame, c.client)
	if refusal != nil {
		return refusal
	}
	replyTo, refusal := replyToOf(frame)
	if refusal != nil {
		return refusal
	}
	added := envelope{id: s.idPrefix + strconv.FormatUint(c.receipts.next, 10), now: c.client.Now().UnixMilli()}
	var toKnown, replyToKnown bool
	added.to, toKnown = c.temporaries.resolve(to)
	added.replyTo, replyToKnown = c.temporaries.resolve(replyTo)
	switch {
	case !toKnown:
		c.createTemporary(to, frame, s.begin)
	case !replyToKnown:
		c.createTemporary(replyTo, frame, s.begin)
	default:
		return s.beginContent(frame, added)
	}
	return nil
}

func (s *sender) beginContent(frame *stomp.Frame, added envelope) *broker.Error {
	c := s.conn
	within, refusal := c.transactionOf(frame)
	if refusal != nil {
		return refusal
	}
	kind, refusal := translateSend(&s.head, frame, added)
	if refusal != nil {
		return refusal
	}
	var err error
	s.encoded, err = s.head.Append(s.encoded[:0])
	if err != nil {
		return broker.Refuse(broker.Invalid, "%v", err)
	}
	content := gateway.Content{Transaction: within.inGateway(), To: added.to, Head: s.encoded, Kind: kind, Size: frame.ContentLength}
	if frame.ContentLength == stomp.NoLength {
		content.Size = gateway.UnknownSize
	}
	wanted := receiptOf(frame)
	// A non-persistent send may be confirmed ahead of the disk, but its receipt speaks for the earlier frames too.
	if wanted.asked && !s.head.Durable && c.unconfirmed {
		c.awaitStored(receipt{})
	}
	content.DropsLateReply = !wanted.asked
	content.Token = c.receipts.expect(wanted)
	s.producer.BeginContent(&content)
	return nil
}

// Answered implements gateway.Sender.
func (s *sender) Answered(answer gateway.Answer) {
	refusal := answer.Refusal
	if refusal != nil && refusal.Code == broker.RolledBack {
		refusal = nil // it was blocked when its transaction ended, whose own frame says how
	}
	for offset := range uint64(answer.Count) {
		s.conn.finish(answer.Token+offset, refusal)
	}
}

// Interrupted implements gateway.Sender.
func (s *sender) Interrupted(cause *broker.Error) { s.conn.client.Expel(cause) }
