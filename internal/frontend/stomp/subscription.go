package stompfront

import (
	"math"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/serial"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/stomp"
)

// subscription implements gateway.Receiver. A message that it is sent goes into the next Output, so none
// is ever queued or recalled.
type subscription struct {
	serial.Unqueued
	options
	all      *subscriptions
	consumer *gateway.Consumer
	// key is its own in the table. id and written are its id and destination, as SUBSCRIBE had them.
	key, id, written string

	// active is set from its receipt until it begins to close, or its browsing ends.
	active, closed bool
	sent           uint64
	// outstanding counts the messages that no ACK has named, and their bytes.
	outstanding, outstandingSize int64
	// inOrder has those messages, if acknowledgements are cumulative.
	inOrder []*unacknowledged
	// streaming is set while a large message's frame is open.
	streaming *openFrame
}

type openFrame struct {
	position uint64
	// then is what waits for the frame's end, or nil.
	then func()
}

func (s *subscription) size() int {
	return subscriptionSize + len(s.key) + len(s.id) + len(s.written) + len(s.durableName)
}

// isFinal reports whether its messages need no ACK.
func (s *subscription) isFinal() bool { return s.mode == ackAuto || s.browse }

func (s *subscription) start() {
	s.active = s.all.byID[s.key] == s
	s.consumer.Flow()
}

// close calls then once the gateway has been told. A frame that has begun is finished first.
func (s *subscription) close(then func()) {
	s.active = false
	delete(s.all.byID, s.key)
	if s.streaming != nil {
		s.streaming.then = func() { s.close(then) }
		s.consumer.Flow()
		return
	}
	s.closed = true
	s.all.conn.client.Unreserve(s.size())
	s.markReached()
	s.consumer.Close(false, func(*broker.Error) {})
	then()
}

// markReached is needed because STOMP does not say which messages the application has seen.
func (s *subscription) markReached() {
	if !s.isFinal() {
		s.consumer.Reached()
	}
}

// Credit implements gateway.Receiver, as do the exported methods below.
func (s *subscription) Credit() uint32 {
	room := max(s.prefetch-s.outstanding, 0)
	switch {
	case !s.active:
		return 0
	case s.isFinal():
		return math.MaxInt32
	case s.window == math.MaxInt64:
		return uint32(room)
	case s.outstanding == 0 || s.outstandingSize < s.window:
		// The size of the next message is not known, so they come one at a time.
		return uint32(min(room, 1))
	default:
		return 0
	}
}

func (s *subscription) Limit() uint64 { return s.sent + uint64(s.Credit()) }

func (s *subscription) Draining() bool { return s.browse && s.active }

func (*subscription) DrainTicket() uint32 { return 0 }

// Drained ends a browser's messages.
func (s *subscription) Drained(uint32) {
	if !s.active {
		return
	}
	s.active = false
	s.consumer.Flow()
	headers := stomp.Headers{{Name: destinationHeader, Value: s.written}, {Name: messageIDHeader, Value: "0"}, {Name: browserHeader, Value: "end"}}
	if s.id != "" {
		headers = append(headers, stomp.Header{Name: subscriptionHeader, Value: s.id})
	}
	s.all.conn.output.control(stomp.Message, headers)
}

func (s *subscription) Send(d *gateway.Delivery) gateway.Verdict {
	all, c := s.all, s.all.conn
	// A frame that is still open was broken off, and the connection is about to end.
	if c.client.Leaving() || c.output.IsOpen() {
		return gateway.Ended
	}
	scratch := all.takeScratch()
	if scratch.view.Reset(d.Head) != nil {
		return gateway.Unfit
	}
	scratch.view.ReadHead(&scratch.head)
	about := delivery{
		from: d.Source, aliases: c.temporaries.aliases, subscription: s.id, now: time.Now().UnixMilli(),
		body: d.Kind, size: d.Length, zeroFree: d.ZeroFree,
	}
	s.sent++
	about.messageID, about.ack = all.name(s, d)
	scratch.headers = appendMessageHeaders(scratch.headers[:0], &scratch.head, &about)
	c.output.beginMessage(scratch.headers, d.Rest)
	if d.Streamed {
		s.streaming = &openFrame{position: d.Position}
	} else {
		s.endFrame(d.Position)
		d.Release(0)
	}
	if s.window != math.MaxInt64 {
		s.consumer.Flow()
	}
	return gateway.Sent
}

func (s *subscription) Feed(data []byte, last bool, piece gateway.Releaser) bool {
	s.all.conn.output.AddPiece(data, piece)
	if last {
		ended := s.streaming
		s.streaming = nil
		s.endFrame(ended.position)
		if ended.then != nil {
			ended.then()
		}
	}
	return true
}

func (s *subscription) endFrame(position uint64) {
	s.all.conn.output.endMessage()
	s.consumer.Written(position)
}

// Evicted ends the connection, since STOMP cannot end a subscription alone.
func (s *subscription) Evicted(cause *broker.Error) {
	c := s.all.conn
	if s.closed {
		return
	}
	if cause.Code == broker.NotAllowed && s.mode == ackAuto { // it has met a message of an ordering group
		cause = broker.Refuse(cause.Code, "%s; subscribe with ack:client or ack:client-individual", cause.Text)
	}
	c.fail(c.receipts.next, cause, nil)
}
