package rocketmqfront

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/rocketmq/transcode"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/pool"
	"github.com/towline-mq/towline/internal/rocketmq"
)

const (
	// awaitedSize is a send that has no answer yet. Any connection may have fewAwaited.
	awaitedSize = 96
	fewAwaited  = 32
	// headRoom is about what a stored head takes beside its properties.
	headRoom = 512
	// maxExpandedAtOnce bounds a body that is expanded in memory, on the reader.
	maxExpandedAtOnce = 256 << 10
)

// sender passes a connection's messages to the gateway.
type sender struct {
	conn *conn
	// bornHost is the client's address.
	bornHost rocketmq.Host
	// waited takes the sends that are answered, oneWay the others, and copies those to retry and dead-letter topics.
	waited, oneWay, copies producer
	// batch is the one that is under way, or nil.
	batch *batch
	// loggedLoss says that a one-way send's refusal has been logged.
	loggedLoss bool

	// Room that is used again for each message. wire is pooled, and given back at the end of each Input.
	request rocketmq.SendRequest
	inbound transcode.Inbound
	wire    []byte
}

func (s *sender) init(c *conn) {
	s.conn = c
	s.bornHost = rocketmq.HostOf(c.client.Peer().Address)
	s.waited = producer{conn: c, options: gateway.ProducerOptions{Receipts: true}, patience: answerPatience}
	s.oneWay = producer{conn: c, options: gateway.ProducerOptions{Receipts: true}, patience: oneWayPatience}
	s.copies = producer{conn: c, options: gateway.ProducerOptions{Receipts: true, Copies: true}, patience: answerPatience}
}

func (s *sender) trim() {
	pool.Bytes.Put(s.wire)
	s.wire = nil
	s.request = rocketmq.SendRequest{}
	s.inbound.Trim()
}

func (s *sender) unanswered() int {
	return len(s.waited.unanswered) + len(s.oneWay.unanswered) + len(s.copies.unanswered)
}

func (s *sender) memory() int { return s.unanswered() * awaitedSize }

// awaitsAnswers reports whether no more frames may be read until earlier sends are answered.
func (s *sender) awaitsAnswers() bool {
	count := s.unanswered()
	return count >= gateway.MaxUnanswered || (count > fewAwaited && !s.conn.client.HasRoom(1))
}

// outgoing is a message on its way to the gateway.
type outgoing struct {
	transcode.Sent
	topic       string
	body        []byte
	codec       rocketmq.Codec
	through     *producer
	transaction *gateway.Transaction
}

func (c *conn) send(frame *rocketmq.Frame) *broker.Error {
	s := &c.sender
	var m outgoing
	refusal := s.read(frame, &m)
	switch {
	case refusal != nil:
	case s.request.Batch:
		refusal = s.sendBatch(frame, &m)
	case isHalf(&m):
		refusal = s.sendHalf(frame.Header, &m)
	case isRequest(&m):
		refusal = c.sendRequest(frame, &m)
	default:
		refusal = s.pass(&m, awaited{request: frame.Header, queue: m.Queue})
	}
	if refusal != nil {
		s.answer(awaited{request: frame.Header}, 0, nil, refusal)
	}
	return nil
}

// read fills in the message that a frame sends.
func (s *sender) read(frame *rocketmq.Frame, m *outgoing) (refusal *broker.Error) {
	r := &s.request
	err := r.Read(frame)
	if err == nil {
		m.codec, err = rocketmq.CodecOf(r.SysFlag)
	}
	if err != nil {
		return invalid(err)
	}
	m.Sent = transcode.Sent{
		Topic: r.Topic, Queue: r.Queue, Flag: r.Flag, ReconsumeTimes: r.ReconsumeTimes, Class: message.BytesMessage,
		BornTime: r.BornTime, BornHost: s.bornHost, Now: s.conn.client.Now().UnixMilli(), Properties: r.Properties,
	}
	m.body = frame.Body
	m.through = &s.waited
	if frame.IsOneWay() {
		m.through = &s.oneWay
	}
	m.topic, refusal = s.conn.names.topic(r.Topic)
	if refusal == nil && broker.HasOnePartition(m.topic) {
		s.redirectCopy(m)
	}
	s.conn.producerGroups.noteSend(r.Group)
	return refusal
}

// pass gives the gateway a message. Unless it returns a refusal, an answer follows. A fault of the body or of a property
// goes through the gateway too, so that it fences the message's ordering group.
func (s *sender) pass(m *outgoing, send awaited) *broker.Error {
	if refusal := m.through.prepare(); refusal != nil {
		return refusal
	}
	inMemory := int(min(s.conn.client.LargeMessageSize(), maxExpandedAtOnce))
	bodyRoom := inMemory
	if m.codec == rocketmq.Plain {
		bodyRoom = min(len(m.body), inMemory)
	}
	s.wire = pool.Bytes.Grow(s.wire[:0], headRoom+2*min(len(m.Properties), rocketmq.MaxPropertiesSize)+bodyRoom)
	wire, refusal := s.inbound.AppendHead(s.wire, &m.Sent)
	whole := len(m.body) <= inMemory
	switch {
	case refusal != nil:
		wire = s.inbound.AppendRefusedHead(s.wire, &m.Sent)
	case len(m.body) > rocketmq.MaxBodySize:
		refusal = transcode.ErrBodySize
	case m.codec != rocketmq.Plain:
		wire, whole, refusal = transcode.AppendExpanded(wire, m.codec, m.body, inMemory)
	case whole:
		wire = message.AppendContent(wire, message.BytesBody, m.body)
	}
	through, token := m.through.begin(send)
	piece := gateway.Piece{
		Token: token, First: true, Borrowed: true, Data: wire, Fault: refusal,
		Transaction: m.transaction, To: broker.Address{Kind: broker.Topic, Name: m.topic},
	}
	if whole || refusal != nil {
		piece.Last = true
		through.Receive(&piece)
	} else {
		s.passLarge(through, piece, m)
	}
	return nil
}

// passLarge sends a body behind the head in the piece. A compressed one goes to a file as it is, and a worker expands it.
func (s *sender) passLarge(through *gateway.Producer, piece gateway.Piece, m *outgoing) {
	if m.codec == rocketmq.Plain {
		piece.Data = message.AppendBodyStart(piece.Data, message.BytesBody, uint32(len(m.body)))
		through.Receive(&piece)
		// Pieces of a moderate size let the gateway turn to a file before it has gathered much.
		for rest := m.body; len(rest) > 0 && through.Receiving(); {
			count := min(len(rest), maxExpandedAtOnce)
			through.Receive(&gateway.Piece{Token: piece.Token, Data: rest[:count], Last: count == len(rest)})
			rest = rest[count:]
		}
		return
	}
	through.BeginBody(&gateway.Piece{Token: piece.Token, Transaction: piece.Transaction, To: piece.To})
	through.WriteBody(m.body)
	through.EndBody(&piece, transcode.Expansion(m.codec, s.conn.client.RefuseMessageSize()))
}

// answer tells the client what became of a send of so many messages. One that is not retained here, such as a
// duplicate, has no receipt, and a delayed one has no offset yet. Both are answered with the offset 0.
func (s *sender) answer(send awaited, count int, receipt *gateway.Receipt, refusal *broker.Error) {
	c := s.conn
	if refusal != nil && send.request.IsOneWay() && !s.loggedLoss {
		s.loggedLoss = true
		c.client.Logger().Warn("refused a one-way send, of which its client does not learn; later ones on this connection are not logged",
			"peer", c.client.Peer().Address, "reason", refusal.Text)
	}
	if refusal != nil || send.request.IsOneWay() {
		c.output.conclude(send.request, refusal)
		return
	}
	place := gateway.Receipt{Delayed: true}
	if receipt != nil {
		place = *receipt
	}
	if place.Delayed {
		place.Partition = max(int(send.queue), 0)
	}
	var room [64]byte
	ids := rocketmq.AppendOffsetID(room[:0], c.storeHost, int64(place.Position))
	for index := 1; index < count; index++ {
		ids = rocketmq.AppendOffsetID(append(ids, ','), c.storeHost, int64(place.Position)+int64(index))
	}
	c.output.succeed(send.request,
		field{name: "msgId", text: ids}, field{name: "queueId", number: int64(place.Partition)}, field{name: "queueOffset", number: int64(place.Offset)})
}
